#include "sim/live/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

namespace fauxnic {

absl::StatusOr<OutputFile> OutputFile::Open(const std::string& option, const std::string& path) {
  if (path.empty()) return absl::InvalidArgumentError(option + ": the file's name is empty");
  if (path == "-") {
    return absl::InvalidArgumentError(option + ": standard output is the command's; name a file");
  }
  OutputFile file;
  file.path_ = path;
  file.fd_.Reset(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!file) return file.WriteError(std::strerror(errno));
  return file;
}

bool OutputFile::Overwrites(int other_fd) const {
  struct stat ours{};
  struct stat theirs{};
  return fstat(fd(), &ours) == 0 && fstat(other_fd, &theirs) == 0 && S_ISREG(ours.st_mode) &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

// A pipe or a device can do neither, and needs neither.
void OutputFile::Empty() const {
  if (ftruncate(fd(), 0) == 0) lseek(fd(), 0, SEEK_SET);
}

absl::Status OutputFile::Write(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd(), text.data(), text.size()));
    if (written < 0) return WriteError(std::strerror(errno));
    text.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status OutputFile::WriteError(std::string_view cause) const {
  return absl::DataLossError("cannot write " + path_ + ": " + std::string(cause));
}

}  // namespace fauxnic
