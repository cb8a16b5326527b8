#pragma once

#include <string>

#include <absl/status/status.h>

namespace fauxnic::driver {

// What a verb returns for this status.
int ErrnoOf(const absl::Status& status);

// The fabric itself ran out of something: `what` failed with the current errno.
absl::Status SystemError(const std::string& what);

}  // namespace fauxnic::driver
