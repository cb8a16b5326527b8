#include "sim/report/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"

namespace fauxnic {
namespace {

absl::Status CheckStandsAlone(const WantedOutput& output, std::span<const WantedOutput> earlier,
                              std::span<const NamedInput> inputs) {
  for (const WantedOutput& other : earlier) {
    if (output.file.Overwrites(other.file.fd()) ||
        (output.file.is_standard_output() && other.file.is_standard_output())) {
      return absl::InvalidArgumentError(
          absl::StrCat(other.option, " and ", output.option, " name the same file"));
    }
  }
  const auto refuse = [&](const std::string& name) {
    return absl::InvalidArgumentError(
        absl::StrCat(output.option, " would overwrite the file of ", name));
  };
  for (const auto& [fd, name] :
       {std::pair(STDIN_FILENO, "standard input"), std::pair(STDOUT_FILENO, "standard output"),
        std::pair(STDERR_FILENO, "standard error")}) {
    if (!output.file.is_standard_output() && output.file.Overwrites(fd)) return refuse(name);
  }
  for (const auto& [name, path] : inputs) {
    const UniqueFd input(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (output.file.Overwrites(input.get())) return refuse(name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OutputFile> OutputFile::Open(const std::string& option, const std::string& path) {
  if (path.empty()) return absl::InvalidArgumentError(option + ": the file's name is empty");
  OutputFile file;
  file.path_ = path;
  file.fd_.Reset(file.is_standard_output()
                     ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                     : open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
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
  if (!is_standard_output() && ftruncate(fd(), 0) == 0) lseek(fd(), 0, SEEK_SET);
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
  return absl::DataLossError(absl::StrCat(
      "cannot write ", is_standard_output() ? "standard output" : path_, ": ", std::string(cause)));
}

absl::Status WriteToStandardOutput(std::string_view text) {
  FAUXNIC_ASSIGN_OR_RETURN(const OutputFile file, OutputFile::Open("", "-"));
  return file.Write(text);
}

absl::Status OpenOutputs(std::span<const WantedOutput> outputs,
                         std::span<const NamedInput> inputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const WantedOutput& output = outputs[i];
    if (!output.path) continue;
    if (*output.path == "-" && !output.may_be_standard_output) {
      return absl::InvalidArgumentError(
          absl::StrCat(output.option, ": standard output is the command's; name a file"));
    }
    FAUXNIC_ASSIGN_OR_RETURN(output.file, OutputFile::Open(output.option, *output.path));
    FAUXNIC_RETURN_IF_ERROR(CheckStandsAlone(output, outputs.first(i), inputs));
  }
  for (const WantedOutput& output : outputs) output.file.Empty();
  return absl::OkStatus();
}

void TextWriter::Append(std::string_view text) {
  constexpr size_t kPiece = 1 << 16;
  pending_ += text;
  if (pending_.size() >= kPiece) Flush().IgnoreError();
}

absl::Status TextWriter::Flush() {
  if (status_.ok()) status_ = file_.Write(pending_);
  pending_.clear();
  return status_;
}

}  // namespace fauxnic
