#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <utility>

#include <absl/status/statusor.h>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

// A listening socket in the file system, whose file lasts as long as this does.
class SocketFile {
 public:
  // Replaces a socket that nobody listens on, and nothing else.
  static absl::StatusOr<std::unique_ptr<SocketFile>> Claim(const std::string& path);
  ~SocketFile();
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;

  // Absolute.
  const std::string& path() const { return path_; }
  UniqueFd TakeListener() { return std::move(listener_); }

 private:
  SocketFile(std::string path, UniqueFd listener);

  std::string path_;
  UniqueFd listener_;
  ino_t inode_;
};

}  // namespace fauxnic
