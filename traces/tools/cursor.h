#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "traces/census.h"
#include "traces/reader.h"

namespace fauxnic::trace {

using FilePtr = std::shared_ptr<const File>;

// Stands on one line of a trace after another, and knows what it means.
class Cursor {
 public:
  // It starts before the first line.
  static absl::StatusOr<Cursor> Open(FilePtr file);

  // Returns false at the end.
  absl::StatusOr<bool> Next();
  // Calls `visit` on each line that is left.
  absl::Status ForEach(absl::FunctionRef<void()> visit);

  const Record& record() const { return record_; }
  const Meaning& meaning() const { return meaning_; }
  const Census& census() const { return census_; }
  const Header& header() const { return reader_->header(); }
  const std::optional<std::string>& warning() const { return reader_->warning(); }

 private:
  explicit Cursor(std::unique_ptr<Reader> reader) : reader_(std::move(reader)) {}

  std::unique_ptr<Reader> reader_;
  Census census_;
  Record record_;
  Meaning meaning_;
};

}  // namespace fauxnic::trace
