#pragma once

#include <absl/status/statusor.h>

#include "traces/tools/cursor.h"
#include "traces/tools/wording.h"

namespace fauxnic::trace {

// Compares two traces queue by queue, and tells the first difference of each of the first few
// queues that differ. The text is empty if none does. Its memory grows with the number of queues.
absl::StatusOr<Findings> Diff(const FilePtr& one, const FilePtr& other);

}  // namespace fauxnic::trace
