#pragma once

#include <optional>
#include <span>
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

  // The path "-" is standard output.
  static absl::StatusOr<OutputFile> Open(const std::string& option, const std::string& path);

  explicit operator bool() const { return static_cast<bool>(fd_); }
  bool is_standard_output() const { return path_ == "-"; }
  // Whether both are one regular file, so that writing this would destroy that.
  bool Overwrites(int other_fd) const;

  void Empty() const;
  absl::Status Write(std::string_view text) const;
  absl::Status WriteError(std::string_view cause) const;

  int fd() const { return fd_.get(); }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  UniqueFd fd_;
};

absl::Status WriteToStandardOutput(std::string_view text);

struct WantedOutput {
  const char* option;
  const std::optional<std::string>& path;
  OutputFile& file;
  bool may_be_standard_output = false;
};

struct NamedInput {
  std::string name;
  std::string path;
};

// Opens them all, and empties them only if none is an input, a standard stream's file or another
// of them.
absl::Status OpenOutputs(std::span<const WantedOutput> outputs, std::span<const NamedInput> inputs);

// Writes in large pieces. The first error ends that, and Flush reports it.
class TextWriter {
 public:
  explicit TextWriter(const OutputFile& file) : file_(file) {}

  void Append(std::string_view text);
  absl::Status Flush();

 private:
  const OutputFile& file_;
  std::string pending_;
  absl::Status status_;
};

}  // namespace fauxnic
