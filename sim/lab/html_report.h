#pragma once

#include <string>

#include "sim/lab/study.h"

namespace fauxnic {

// One page with all that it needs inside. The same study gives the same bytes.
std::string HtmlReport(const Study& study);

}  // namespace fauxnic
