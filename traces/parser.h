#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "traces/record.h"

namespace fauxnic::trace {

// Turns one line's text into its structure. It knows nothing of the other lines.
class Parser {
 public:
  enum class Result : uint8_t { kParsed, kEndMark, kNotJson, kInvalid };

  Parser();
  ~Parser();

  // LineSource::kPadding bytes must be readable after `text`. A record without a time keeps its
  // own.
  Result Parse(std::string_view text, Header& header);
  Result Parse(std::string_view text, Record& record);

  // Why the last line was refused.
  const std::string& complaint() const;

 private:
  class Members;

  std::unique_ptr<Members> members_;
};

}  // namespace fauxnic::trace
