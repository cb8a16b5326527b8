#pragma once

#include <absl/status/statusor.h>

#include "traces/tools/cursor.h"
#include "traces/tools/wording.h"

namespace fauxnic::trace {

// Compares two traces queue by queue, and tells the earliest few of the queues' first differences.
// The text is empty if there is none.
absl::StatusOr<Findings> Diff(const FilePtr& one, const FilePtr& other);

}  // namespace fauxnic::trace
