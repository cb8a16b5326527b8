#pragma once

#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

// A file that an option names. It is opened before anything runs, so that a bad path is found at
// once, but keeps its old content until Empty.
class OutputFile {
 public:
  // One that isn't wanted.
  OutputFile() = default;

  static absl::StatusOr<OutputFile> Open(const std::string& option, const std::string& path);

  explicit operator bool() const { return static_cast<bool>(fd_); }
  // Whether both are one regular file, so that writing this would destroy that.
  bool Overwrites(int other_fd) const;

  void Empty() const;
  absl::Status Write(std::string_view text) const;
  absl::Status WriteError(std::string_view cause) const;

  int fd() const { return fd_.get(); }

 private:
  std::string path_;
  UniqueFd fd_;
};

}  // namespace fauxnic
