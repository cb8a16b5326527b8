#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "traces/line_source.h"
#include "traces/parser.h"
#include "traces/record.h"

namespace fauxnic::trace {

// Reads a trace from its start, in bounded memory. Following its handles is the job of a Census.
class Reader {
 public:
  // It reads the header.
  static absl::StatusOr<std::unique_ptr<Reader>> Open(std::shared_ptr<const File> file);
  explicit Reader(std::shared_ptr<const File> file) : lines_(std::move(file)) {}

  const Header& header() const { return header_; }

  // Returns false at the end. Times never go back: an earlier one becomes that of the line before.
  absl::StatusOr<bool> Next(Record& record);

  // After the end: what to tell the user, if the trace was cut short.
  const std::optional<std::string>& warning() const { return warning_; }

  // Puts the file's name and the record's line before the message of an error.
  absl::Status Locate(const Record& record, const absl::Status& status) const;

 private:
  bool IsCut(std::string_view line) const;
  bool NoteCut(uint64_t whole_lines);

  LineSource lines_;
  Parser parser_;
  Header header_;
  Time time_{};
  bool marked_whole_ = false;
  std::optional<std::string> warning_;
};

}  // namespace fauxnic::trace
