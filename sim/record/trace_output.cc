#include "sim/record/trace_output.h"

#include <algorithm>
#include <array>
#include <iostream>
#include <utility>

#include <absl/strings/str_cat.h>

#include "traces/tools/tail.h"

namespace fauxnic {
namespace {

constexpr Time kLongestAftermath = 10ms;
constexpr uint64_t kLargestAftermath = 16 << 10;

// Its name, if the line is one that --stop-on looks for.
std::optional<std::string> ErrorIn(const trace::Record& record) {
  constexpr auto kFatalEvents =
      std::to_array<uint32_t>({IBV_EVENT_CQ_ERR, IBV_EVENT_QP_FATAL, IBV_EVENT_QP_REQ_ERR,
                               IBV_EVENT_QP_ACCESS_ERR, IBV_EVENT_DEVICE_FATAL, IBV_EVENT_SRQ_ERR});
  if (const auto* completion = record.As<trace::Completion>()) {
    if (completion->status == IBV_WC_SUCCESS || completion->status == IBV_WC_WR_FLUSH_ERR) {
      return std::nullopt;
    }
    return "a completion with " + trace::kStatuses.Spell(completion->status);
  }
  const auto* event = record.As<trace::AsyncEvent>();
  if (event == nullptr || std::ranges::count(kFatalEvents, event->event) == 0) return std::nullopt;
  return "the event " + trace::kAsyncEvents.Spell(event->event);
}

}  // namespace

TraceOutput::TraceOutput(int fd, const RecordingOptions& options, trace::Header header)
    : options_(options), writer_(fd, options.path, std::move(header)) {
  if (options.keep) tail_ = std::make_unique<trace::Tail>(*options.keep, writer_);
}

TraceOutput::~TraceOutput() = default;

void TraceOutput::Write(const trace::Record& record) {
  if (ended()) return;
  if (options_.stops_on_error && !Admits(record)) {
    Finish().IgnoreError();
  } else if (tail_) {
    tail_->Write(record);
  } else {
    writer_.Write(record);
  }
}

bool TraceOutput::Admits(const trace::Record& record) {
  if (aftermath_) {
    const size_t size = trace::LineOf(record).size() + 1;
    if (record.time > aftermath_->until || size > aftermath_->bytes_left) return false;
    aftermath_->bytes_left -= size;
  } else if (const std::optional<std::string> error = ErrorIn(record)) {
    // What follows must not push the error's causes out of a tail.
    aftermath_ = {
        .error = absl::StrCat("process ", record.process, " got ", *error),
        .until = record.time + kLongestAftermath,
        .bytes_left = std::min(kLargestAftermath, options_.keep.value_or(UINT64_MAX) / 4)};
  }
  return true;
}

void TraceOutput::Flush(Time now) {
  if (ended()) return;
  if ((aftermath_ && now > aftermath_->until) || !writer_.Flush().ok()) Finish().IgnoreError();
}

absl::Status TraceOutput::Finish() {
  if (ending_) return *ending_;
  if (tail_) tail_->Finish();
  ending_ = writer_.Finish();
  if (aftermath_ && ending_->ok()) {
    std::cerr << absl::StrCat("fauxnic: --stop-on error: ", aftermath_->error, ", so ",
                              options_.path, " ends there\n");
  }
  return *ending_;
}

}  // namespace fauxnic
