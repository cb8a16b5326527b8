#pragma once

#include <string>

#include "sim/lab/study.h"

namespace fauxnic {

// The JSON that the page's script draws, with the seeds of each group already combined.
std::string PageData(const Study& study);

}  // namespace fauxnic
