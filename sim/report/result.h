#pragma once

#include <absl/status/status.h>

#include "sim/report/output_file.h"
#include "sim/report/report.h"

namespace fauxnic {

// The JSON of `--result`.
absl::Status WriteResult(const Report& report, const OutputFile& file);

}  // namespace fauxnic
