#include "sim/sweep/lock_file.h"

#include <fcntl.h>

#include <cstring>

#include <absl/strings/str_cat.h>

namespace fauxnic {
namespace {

struct flock Request(decltype(flock::l_type) type, off_t number) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = number, .l_len = 1, .l_pid = 0};
}

bool Apply(const UniqueFd& file, int command, struct flock request) {
  return TEMP_FAILURE_RETRY(fcntl(file.get(), command, &request)) == 0;
}

}  // namespace

void LockFile::Unlock::operator()(const LockFile* file) const {
  Apply(file->fd_, F_SETLK, Request(F_UNLCK, number));
}

absl::StatusOr<std::unique_ptr<LockFile>> LockFile::Open(const std::string& path) {
  UniqueFd fd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!fd) {
    return absl::UnavailableError(absl::StrCat("cannot write ", path, ": ", std::strerror(errno)));
  }
  return std::unique_ptr<LockFile>(new LockFile(path, std::move(fd)));
}

absl::Status LockFile::Error() const {
  return absl::UnavailableError(absl::StrCat("cannot lock ", path_, ": ", std::strerror(errno),
                                             "; choose a file system that has POSIX locks"));
}

absl::StatusOr<LockFile::Lock> LockFile::Take(off_t number) const {
  if (!Apply(fd_, F_SETLKW, Request(F_WRLCK, number))) return Error();
  return Lock(this, {number});
}

absl::StatusOr<LockFile::Lock> LockFile::TryToTake(off_t number) const {
  if (Apply(fd_, F_SETLK, Request(F_WRLCK, number))) return Lock(this, {number});
  if (errno == EAGAIN || errno == EACCES) return Lock();
  return Error();
}

absl::Status LockFile::Share(off_t number) const {
  return Apply(fd_, F_SETLKW, Request(F_RDLCK, number)) ? absl::OkStatus() : Error();
}

bool LockFile::IsHeldByAnother(off_t number) const {
  struct flock request = Request(F_WRLCK, number);
  return fcntl(fd_.get(), F_GETLK, &request) == 0 && request.l_type != F_UNLCK;
}

}  // namespace fauxnic
