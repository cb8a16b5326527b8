#include "sim/replay/script.h"

#include <utility>

#include "core/status_macros.h"

namespace fauxnic::replay {

absl::StatusOr<std::unique_ptr<Script>> Script::Open(std::shared_ptr<const trace::File> file,
                                                     const Foresight& foresight) {
  FAUXNIC_ASSIGN_OR_RETURN(auto reader, trace::Reader::Open(std::move(file)));
  return std::make_unique<Script>(std::move(reader), foresight);
}

absl::StatusOr<bool> Script::Next(trace::Record& record, trace::Meaning& meaning) {
  while (true) {
    FAUXNIC_ASSIGN_OR_RETURN(const bool more, Fetch(record));
    if (!more) return false;
    const absl::Status status = census_.Apply(record, meaning);
    if (!status.ok()) return reader_->Locate(record, status);
    const bool is_orphan = record.As<trace::Completion>() != nullptr && !meaning.subject;
    if (record.error == 0 && record.As<trace::ModelEvent>() == nullptr && !is_orphan) return true;
  }
}

absl::StatusOr<bool> Script::Fetch(trace::Record& record) {
  if (pending_.empty()) {
    FAUXNIC_ASSIGN_OR_RETURN(const bool more, reader_->Next(record));
    if (!more) return false;
    if (IsSynthesised(record)) {
      return reader_->Locate(record, absl::InvalidArgumentError("\"proc\" is too large"));
    }
    if (record.error == 0) synthesiser_.Precede(record, pending_);
    if (pending_.empty()) return true;
    pending_.push_back(std::move(record));
  }
  record = std::move(pending_.front());
  pending_.pop_front();
  return true;
}

bool TakesDown(const trace::Record& record) {
  if (const auto* const change = record.As<trace::ModifyQp>()) {
    return change->state == IBV_QPS_ERR || change->state == IBV_QPS_RESET;
  }
  return record.As<trace::Destroy>() != nullptr || record.As<trace::ReregMr>() != nullptr;
}

}  // namespace fauxnic::replay
