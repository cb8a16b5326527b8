#include "traces/tools/cursor.h"

#include "core/status_macros.h"

namespace fauxnic::trace {

absl::StatusOr<Cursor> Cursor::Open(FilePtr file) {
  FAUXNIC_ASSIGN_OR_RETURN(std::unique_ptr<Reader> reader, Reader::Open(std::move(file)));
  return Cursor(std::move(reader));
}

absl::StatusOr<bool> Cursor::Next() {
  FAUXNIC_ASSIGN_OR_RETURN(const bool more, reader_->Next(record_));
  if (!more) return false;
  absl::StatusOr<Meaning> meaning = census_.Apply(record_);
  if (!meaning.ok()) return reader_->Locate(record_, meaning.status());
  meaning_ = *std::move(meaning);
  return true;
}

absl::Status Cursor::ForEach(absl::FunctionRef<void()> visit) {
  while (true) {
    const absl::StatusOr<bool> more = Next();
    if (!more.value_or(false)) return more.status();
    visit();
  }
}

}  // namespace fauxnic::trace
