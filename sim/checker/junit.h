#pragma once

#include <string>
#include <vector>

#include "sim/report/report.h"
#include "verbs_shim/channel/flaws.h"

namespace fauxnic {

// A test suite with a case for each kind of flaw, which its findings fail.
std::string JunitOf(const std::vector<Finding>& findings, channel::FlawSet checked);

}  // namespace fauxnic
