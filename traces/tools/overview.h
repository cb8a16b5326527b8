#pragma once

#include <absl/status/statusor.h>

#include "traces/tools/cursor.h"
#include "traces/tools/wording.h"

namespace fauxnic::trace {

// A trace's hosts, processes, queue pairs, traffic and errors. A long table is cut short.
absl::StatusOr<Findings> Overview(const FilePtr& file);

}  // namespace fauxnic::trace
