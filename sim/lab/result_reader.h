#pragma once

#include <string>

#include <absl/status/statusor.h>

#include "sim/lab/figures.h"

namespace fauxnic {

// Reads the `--result` of `sim` or `run`, a flow at a time. An error names the file, and says
// whether it is no result, is cut short or has a newer format.
absl::StatusOr<Figures> ReadResult(const std::string& path);

}  // namespace fauxnic
