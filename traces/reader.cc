#include "traces/reader.h"

#include <algorithm>
#include <utility>

#include "core/status_macros.h"
#include "traces/scanner.h"

namespace fauxnic::trace {

absl::StatusOr<std::unique_ptr<Reader>> Reader::Open(std::shared_ptr<const File> file) {
  auto reader = std::make_unique<Reader>(std::move(file));
  LineSource& lines = reader->lines_;
  FAUXNIC_ASSIGN_OR_RETURN(const std::optional<std::string_view> text, lines.Next());
  if (!text) {
    return lines.Error(1, lines.frame_is_open()
                              ? "the trace is cut short before the end of its header"
                              : "the trace is empty");
  }
  if (reader->parser_.Parse(*text, reader->header_) != Parser::Result::kParsed) {
    return lines.Error(lines.line(), reader->parser_.complaint());
  }
  return reader;
}

absl::StatusOr<bool> Reader::Next(Record& record) {
  while (!warning_) {
    FAUXNIC_ASSIGN_OR_RETURN(const std::optional<std::string_view>& text, lines_.Next());
    if (!text) {
      const bool cut = !marked_whole_ && (!header_.release.empty() || lines_.frame_is_open());
      return cut && NoteCut(lines_.line());
    }
    record.time = time_;
    record.line = lines_.line();
    switch (ScanAsWritten(*text, record) ? Parser::Result::kParsed : parser_.Parse(*text, record)) {
      case Parser::Result::kParsed: record.time = time_ = std::max(time_, record.time); return true;
      case Parser::Result::kEndMark: marked_whole_ = true; break;
      case Parser::Result::kNotJson:
        if (IsCut(*text)) return NoteCut(record.line - 1);
        [[fallthrough]];
      case Parser::Result::kInvalid: return lines_.Error(record.line, parser_.complaint());
    }
  }
  return false;
}

// Editors often leave out the last line end, and fauxnic never does.
bool Reader::IsCut(std::string_view line) const {
  const bool looks_whole = line[line.find_last_not_of(" \t")] == '}';
  return lines_.line_is_open() && (!looks_whole || !header_.release.empty());
}

bool Reader::NoteCut(uint64_t whole_lines) {
  warning_ =
      std::string(lines_.Error(whole_lines, "the trace is cut short after this line").message());
  return false;
}

absl::Status Reader::Locate(const Record& record, const absl::Status& status) const {
  return status.ok() ? status : lines_.Error(record.line, std::string(status.message()));
}

}  // namespace fauxnic::trace
