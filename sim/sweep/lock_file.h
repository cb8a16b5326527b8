#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <utility>

#include <absl/status/statusor.h>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

// Numbered locks between processes, as POSIX locks on the bytes of one file. Those work on network
// file systems, end with their process however it ends, and aren't inherited by its children. A
// process is never kept out by its own.
class LockFile {
 public:
  struct Unlock {
    void operator()(const LockFile* file) const;
    off_t number;
  };
  // Null if it isn't held. It must not outlive its file.
  using Lock = std::unique_ptr<const LockFile, Unlock>;

  static absl::StatusOr<std::unique_ptr<LockFile>> Open(const std::string& path);

  absl::StatusOr<Lock> Take(off_t number) const;
  // Null if another process has it.
  absl::StatusOr<Lock> TryToTake(off_t number) const;
  // With any others that share it, until this process ends.
  absl::Status Share(off_t number) const;
  bool IsHeldByAnother(off_t number) const;

 private:
  LockFile(std::string path, UniqueFd fd) : path_(std::move(path)), fd_(std::move(fd)) {}

  absl::Status Error() const;

  std::string path_;
  UniqueFd fd_;
};

}  // namespace fauxnic
