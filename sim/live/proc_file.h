#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

// A file of /proc that is read again and again. It stays open while descriptors are plentiful.
class ProcFile {
 public:
  explicit ProcFile(std::string path) : path_(std::move(path)), kept_(Open()) {
    if (kept_.get() > getdtablesize() / 4) kept_.Reset();
  }

  const std::string& path() const { return path_; }

  // Empty once it has gone.
  std::string_view Read(std::span<char> buffer) const {
    const ssize_t length =
        pread(kept_ ? kept_.get() : Open().get(), buffer.data(), buffer.size(), 0);
    return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
  }

  // 0 if it can't be found.
  nlink_t Links() const {
    struct stat status{};
    fstat(kept_ ? kept_.get() : Open().get(), &status);
    return status.st_nlink;
  }

 private:
  UniqueFd Open() const { return UniqueFd(open(path_.c_str(), O_RDONLY | O_CLOEXEC)); }

  std::string path_;
  UniqueFd kept_;
};

}  // namespace fauxnic
