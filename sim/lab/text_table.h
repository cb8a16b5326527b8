#pragma once

#include <string>

#include "sim/lab/study.h"

namespace fauxnic {

// For a terminal of 120 columns: a row for each group, in as many blocks as its figures need, and
// then why any run failed. A figure that is empty or zero everywhere is left out.
std::string TextTable(const Study& study);

}  // namespace fauxnic
