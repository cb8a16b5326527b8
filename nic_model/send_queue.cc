#include "nic_model/send_queue.h"

#include <algorithm>
#include <array>
#include <utility>

#include "nic_model/mmu.h"

namespace fauxnic {
namespace {

// How many entries a queue fetches before it has begun them.
constexpr uint64_t kReadAhead = 128;
// A request that has been held up reads its buffer as it is by then.
constexpr Time kLongestWaitOfEnclosure = 5us;

// As real NICs lay an entry out: 32 bytes of control and remote address, and then segments or data,
// in blocks of 64.
uint64_t EntrySizeOf(const SendRequest& request) {
  const uint64_t data = request.inline_data.empty() ? sizeof(Segment) * request.segments.size()
                                                    : 4 + request.inline_data.size();
  return (32 + data + 63) / 64 * 64;
}

}  // namespace

void SendQueue::Fetch(uint64_t produced, Time posted_at) {
  const size_t first = entries_.size();
  if (produced < oldest_ + first || produced - freed_ > ring_.depth()) {
    context_.owner.OnQueueBroken("a doorbell of its send queue makes no sense");
    return;
  }
  while (oldest_ + entries_.size() < produced) {
    const uint64_t position = oldest_ + entries_.size();
    SendRequest& request = entries_.Extend().request;
    ring_.Read(position, request);
    request.doom = {};
    if (WorkDecisions* const decisions = context_.simulation.work_decisions) {
      request.doom = decisions->FateOfSend(context_.qp, request.operation);
    }
  }
  if (first == entries_.size()) return;

  const Time now = context_.simulation.now();
  const Time rung_at =
      now + RingFor(first) + context_.simulation.LagOf(Latitude::Lag::kFetch, context_.qp.serial);
  for (size_t i = first; i < entries_.size(); ++i) {
    entries_[i].position = oldest_ + i;
    entries_[i].posted_at = posted_at;
    entries_[i].seen_at = now;
    entries_[i].fetched_at = rung_at;
  }
  ReadAhead();
  for (size_t i = first; i < entries_.size(); ++i) {
    const std::array stages = {Stage{Delay::kHost, now},
                               Stage{Delay::kPcie, entries_[i].fetched_at}};
    context_.simulation.Emit(event::SendPosted{.qp = IdFor(entries_[i].request),
                                               .posted_at = posted_at,
                                               .ahead = i,
                                               .local = IsLocal(entries_[i].request.operation),
                                               .stages = stages,
                                               .position = oldest_ + i});
  }
  fetch_ends_.SetNoLaterThan(entries_[first].fetched_at);
}

// Returns how long the doorbell takes. A lone inline entry is pushed in its place, if the NIC is
// ready for it, which saves reading it.
Time SendQueue::RingFor(size_t first) {
  constexpr uint64_t kDoorbellSize = 8;
  const SendRequest& request = entries_[first].request;
  const bool pushed = first + 1 == entries_.size() && asked_ == oldest_ + first &&
                      asked_ - begun_ < kReadAhead && !request.inline_data.empty() &&
                      EntrySizeOf(request) <= context_.pcie.push_limit();
  if (pushed) ++asked_;
  return context_.pcie.Push(pushed ? EntrySizeOf(request) : kDoorbellSize);
}

// In batches, when half of what it holds has gone.
void SendQueue::ReadAhead() {
  const uint64_t end = std::min(oldest_ + entries_.size(), begun_ + kReadAhead);
  if (asked_ >= end || asked_ - begun_ > kReadAhead / 2) return;
  uint64_t bytes = 0;
  for (uint64_t i = asked_; i < end; ++i) bytes += EntrySizeOf(entries_[i - oldest_].request);
  const Time reading = context_.pcie.Read(bytes);
  for (; asked_ < end; ++asked_) {
    Time& fetched_at = entries_[asked_ - oldest_].fetched_at;
    fetched_at = std::max(fetched_at, context_.simulation.now()) + reading;
  }
}

const SendRequest* SendQueue::Find(uint64_t number) {
  if (number - oldest_ >= entries_.size()) return nullptr;
  Entry& entry = entries_[number - oldest_];
  if (number >= begun_) {
    if (holding_back_) return nullptr;
    const Time now = context_.simulation.now();
    // A page fault holds up this queue alone.
    if (entry.fetched_at <= now) entry.fetched_at = context_.owner.PageIn(entry.request);
    if (entry.fetched_at > now) {
      fetch_ends_.SetNoLaterThan(entry.fetched_at);
      return nullptr;
    }
    begun_ = number + 1;
    ReadAhead();
    CollectEnclosure(number, entry);
  }
  footprint_.Follow(Footprint::kRequest, &entry.request, offsetof(SendRequest, swap_or_add));
  return &entry.request;
}

void SendQueue::CollectEnclosure(uint64_t number, const Entry& entry) {
  const SendRequest& request = entry.request;
  if (request.segments.size() != 1 ||
      context_.simulation.now() - entry.seen_at > kLongestWaitOfEnclosure) {
    return;
  }
  const std::span<const std::byte> enclosure = ring_.EnclosureOf(number, request.length);
  if (!enclosure.empty()) context_.owner.OnEnclosure(request.segments.front().address, enclosure);
}

void SendQueue::BeforeLanding(uint64_t number) {
  ring_.BeforeLanding(number, entries_[number - oldest_].request);
}

void SendQueue::RetireOldest(WorkStatus status) {
  ++oldest_;
  begun_ = std::max(begun_, oldest_);  // A flush retires what was never begun.
  asked_ = std::max(asked_, oldest_);
  Complete(entries_.front(), status, Failure::kAsItsStatus);
  entries_.DropFront();
  if (status == WorkStatus::kSuccess) NoteIfDrained();
}

void SendQueue::TakeOldest(PostedRequest& taken) {
  std::swap<PostedRequest>(taken, entries_.front());
  entries_.DropFront();
  ++oldest_;
}

void SendQueue::Complete(const PostedRequest& posted, WorkStatus status, Failure failure) {
  const SendRequest& request = posted.request;
  const bool failed = status != WorkStatus::kSuccess;
  ring_.OnRetired(posted.position, request);
  ++completed_;
  if (failed) ++context_.counters.error_completions;
  Time visible_at = context_.simulation.now();
  if (request.signalled || failed) {
    visible_at = completions_.Post(
        {.id = request.id,
         .queue = ring_.cookie(),
         .position = posted.position + 1,
         .freed = completed_,
         .tag = request.tag,
         .qp = context_.qp.number,
         .vendor_error = status == request.doom.status ? request.doom.vendor_error : 0,
         .detail = {.status = status,
                    .operation = request.operation,
                    .length = failed ? 0 : static_cast<uint32_t>(request.length),
                    .failure = failure}},
        *this);
  }
  context_.simulation.Emit(event::SendCompleted{.qp = IdFor(request),
                                                .status = status,
                                                .bytes = request.length,
                                                .posted_at = posted.posted_at,
                                                .tag = request.tag,
                                                .visible_at = visible_at,
                                                .id = request.id,
                                                .position = posted.position});
}

void SendQueue::Mark(Marker marker) {
  completions_.Post({.queue = ring_.cookie(),
                     .position = oldest_,
                     .freed = completed_,
                     .qp = context_.qp.number,
                     .marker = marker,
                     .detail = {}},
                    *this);
}

QpId SendQueue::IdFor(const SendRequest& request) const {
  QpId id = context_.qp;
  if (request.tributary != 0) id.serial = request.tributary;
  return id;
}

void SendQueue::Flush() {
  Resume();
  while (!entries_.empty()) RetireOldest(WorkStatus::kFlushed);
}

void SendQueue::Discard() {
  Resume();
  freed_ = completed_ = asked_ = begun_ = oldest_ += entries_.size();
  entries_ = {};
}

// No window has the key 0.
void SendQueue::RevokeBinds(uint32_t window_key) {
  for (size_t i = 0; i < entries_.size(); ++i) {
    SendRequest& request = entries_[i].request;
    if (request.operation == Operation::kBind && Mmu::ShareEntry(request.remote_key, window_key)) {
      request.remote_key = 0;
    }
  }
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
