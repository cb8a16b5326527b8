#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

namespace fauxnic {

// Reads a whole file of UTF-8 or ASCII, and drops its byte order mark.
absl::StatusOr<std::string> ReadTextFile(const std::string& path, size_t max_size);

// Goes through the lines that hold anything, however they end. Spaces and tabs part their words,
// and `#` starts a comment.
class LineReader {
 public:
  // `name` is for messages, and `text` must outlive the reader.
  LineReader(std::string_view text, std::string name) : rest_(text), name_(std::move(name)) {}

  // Returns false at the end of the text.
  bool Next();

  const std::vector<std::string_view>& words() const { return words_; }

  size_t line() const { return line_; }
  // Such as "flows.txt:3".
  std::string origin() const;
  absl::Status Error(const std::string& cause) const;

  // The word at `index`, which an error calls `what`.
  absl::StatusOr<uint64_t> Count(size_t index, const std::string& what, uint64_t most) const;
  absl::StatusOr<double> Number(size_t index, const std::string& what, double most) const;

 private:
  absl::StatusOr<std::string_view> Word(size_t index, const std::string& what) const;

  std::string_view rest_;
  std::string name_;
  size_t line_ = 0;
  std::vector<std::string_view> words_;
};

}  // namespace fauxnic
