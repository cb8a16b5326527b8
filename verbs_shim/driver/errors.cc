#include "verbs_shim/driver/errors.h"

#include <cerrno>
#include <cstring>

namespace fauxnic::driver {

int ErrnoOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk: return 0;
    case absl::StatusCode::kNotFound: return ENOENT;
    case absl::StatusCode::kAlreadyExists: return EEXIST;
    case absl::StatusCode::kFailedPrecondition: return EBUSY;
    case absl::StatusCode::kResourceExhausted: return ENOMEM;
    case absl::StatusCode::kUnavailable: return ENOSPC;
    case absl::StatusCode::kUnimplemented: return EOPNOTSUPP;
    case absl::StatusCode::kPermissionDenied: return EACCES;
    case absl::StatusCode::kOutOfRange: return EFAULT;
    case absl::StatusCode::kUnauthenticated: return EPERM;
    case absl::StatusCode::kAborted: return EAGAIN;
    case absl::StatusCode::kDataLoss: return EIO;
    default: return EINVAL;
  }
}

absl::Status SystemError(const std::string& what) {
  return absl::ResourceExhaustedError("the fabric could not " + what + ": " + std::strerror(errno));
}

}  // namespace fauxnic::driver
