#include "core/text_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"

namespace fauxnic {

absl::StatusOr<std::string> ReadTextFile(const std::string& path, size_t max_size) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const auto close = [](FILE* file) { (void)std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "re"));
  std::string text;
  std::array<char, 1 << 16> block;
  for (size_t size = block.size(); file && size == block.size() && text.size() <= max_size;) {
    size = std::fread(block.data(), 1, block.size(), file.get());
    text.append(block.data(), size);
  }
  if (!file || std::ferror(file.get()) != 0) {
    return absl::NotFoundError(absl::StrCat("cannot read ", path, ": ", std::strerror(errno)));
  }
  if (text.size() > max_size) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": is larger than the limit of ", FormatSize(max_size)));
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": is UTF-16; save it as UTF-8"));
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

bool LineReader::Next() {
  // Files run to millions of lines, and `find_first_of` makes a call for every letter.
  const auto ends_line = [](char letter) { return letter == '\n' || letter == '\r'; };
  const auto is_blank = [](char letter) {
    return letter == ' ' || letter == '\t' || letter == '\f' || letter == '\v' || letter == '\x1a';
  };
  words_.clear();
  while (words_.empty() && !rest_.empty()) {
    ++line_;
    std::string_view line(rest_.begin(), std::ranges::find_if(rest_, ends_line));
    rest_.remove_prefix(line.size());
    rest_.remove_prefix(std::min<size_t>(rest_.starts_with("\r\n") ? 2 : 1, rest_.size()));
    line = line.substr(0, line.find('#'));
    for (auto start = std::ranges::find_if_not(line, is_blank); start != line.end();) {
      const auto end = std::find_if(start, line.end(), is_blank);
      words_.emplace_back(start, end);
      start = std::find_if_not(end, line.end(), is_blank);
    }
  }
  return !words_.empty();
}

std::string LineReader::origin() const {
  return absl::StrCat(name_, ":", std::max<size_t>(line_, 1));
}

absl::Status LineReader::Error(const std::string& cause) const {
  return absl::InvalidArgumentError(absl::StrCat(origin(), ": ", cause));
}

absl::StatusOr<std::string_view> LineReader::Word(size_t index, const std::string& what) const {
  if (index >= words_.size()) return Error(what + " is missing");
  return words_[index];
}

absl::StatusOr<uint64_t> LineReader::Count(size_t index, const std::string& what,
                                           uint64_t most) const {
  FAUXNIC_ASSIGN_OR_RETURN(const std::string_view word, Word(index, what));
  const absl::StatusOr<uint64_t> count = ParseCount(word);
  if (!count.ok()) return Error(absl::StrCat(what, ": ", count.status().message()));
  if (*count > most)
    return Error(absl::StrCat(what, ": ", *count, " is above the limit of ", most));
  return *count;
}

absl::StatusOr<double> LineReader::Number(size_t index, const std::string& what,
                                          double most) const {
  FAUXNIC_ASSIGN_OR_RETURN(const std::string_view word, Word(index, what));
  const absl::StatusOr<double> number = ParseNumber(word);
  if (!number.ok()) return Error(absl::StrCat(what, ": ", number.status().message()));
  if (*number > most) {
    return Error(absl::StrCat(what, ": ", *number, " is above the limit of ", most));
  }
  return *number;
}

}  // namespace fauxnic
