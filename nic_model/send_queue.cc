#include "nic_model/send_queue.h"

#include <algorithm>

namespace fauxnic {

void SendQueue::Fetch(uint64_t produced, Time posted_at) {
  uint64_t next = oldest_ + entries_.size();
  if (produced < next || produced - freed_ > ring_.depth()) {
    context_.owner.OnQueueBroken();
    return;
  }
  for (; next < produced; ++next) {
    Entry& entry = entries_.Extend();
    ring_.Read(next, entry.request);
    entry.posted_at = posted_at;
    context_.simulation.Emit(event::SendPosted{.qp = context_.qp, .posted_at = posted_at});
  }
}

const SendRequest* SendQueue::Find(uint64_t number) {
  if (number - oldest_ >= entries_.size() || (holding_back_ && number >= begun_)) return nullptr;
  begun_ = std::max(begun_, number + 1);
  return &entries_[number - oldest_].request;
}

void SendQueue::RetireOldest(WorkStatus status) {
  const auto& [request, posted_at] = entries_.front();
  const bool failed = status != WorkStatus::kSuccess;
  ++oldest_;
  if (failed) ++context_.counters.error_completions;
  context_.simulation.Emit(event::SendCompleted{.qp = context_.qp,
                                                .status = status,
                                                .bytes = request.length,
                                                .posted_at = posted_at,
                                                .tag = request.tag});
  if (request.signalled || failed) {
    completions_.Post({.id = request.id,
                       .queue = ring_.cookie(),
                       .position = oldest_,
                       .qp = context_.qp.number,
                       .detail = {.status = status,
                                  .operation = request.operation,
                                  .length = failed ? 0 : static_cast<uint32_t>(request.length)}},
                      *this);
  }
  entries_.DropFront();
  if (!failed) NoteIfDrained();
}

void SendQueue::Flush() {
  Resume();
  while (!entries_.empty()) RetireOldest(WorkStatus::kFlushed);
}

void SendQueue::Discard() {
  Resume();
  freed_ = begun_ = oldest_ += entries_.size();
  entries_ = {};
}

void SendQueue::Drain() {
  holding_back_ = draining_ = true;
  NoteIfDrained();
}

void SendQueue::NoteIfDrained() {
  if (!draining_ || oldest_ < begun_) return;
  draining_ = false;
  context_.owner.OnSendQueueDrained();
}

}  // namespace fauxnic
