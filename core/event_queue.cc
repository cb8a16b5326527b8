#include "core/event_queue.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <span>
#include <utility>

namespace fauxnic {
namespace {

constexpr size_t kLookAhead = 12;
constexpr ptrdiff_t kEventsPerRound = 2;
// A model with fewer timers or ports than these has few enough for the caches.
constexpr size_t kTimersOfALargeModel = 4096;
constexpr size_t kPortsOfALargeModel = 32;

constexpr auto kLater = [](const auto& one, const auto& other) {
  return one.time != other.time ? one.time > other.time : one.order > other.order;
};

template <typename T, typename... Arguments>
T* TakeOrMake(std::vector<T*>& free, std::vector<std::unique_ptr<T>>& all,
              Arguments&... arguments) {
  if (free.empty()) return all.emplace_back(std::make_unique<T>(arguments...)).get();
  T* const taken = free.back();
  free.pop_back();
  return taken;
}

// Orders `events` by some bits of their times.
template <int Shift, int Bits, typename Event>
void Distribute(std::vector<Event>& events, std::vector<Event>& scratch) {
  const auto digit = [](const Event& event) {
    return static_cast<uint64_t>(event.time.count() >> Shift) % (1 << Bits);
  };
  std::array<uint32_t, 1 << Bits> places{};
  for (const Event& event : events) ++places[digit(event)];
  uint32_t total = 0;
  for (uint32_t& place : places) total += std::exchange(place, total);
  scratch.resize(events.size());
  for (const Event& event : events) scratch[places[digit(event)]++] = event;
  events.swap(scratch);
}

}  // namespace

// Timers that were moved forward or destroyed leave their events behind, perhaps for hours.
void EventQueue::Heap::Push(Time time, uintptr_t target, uintptr_t argument) {
  if (entries_.size() >= prune_at_) {
    std::erase_if(entries_, [](const Entry& entry) { return !entry.handler().Awaits(entry.time); });
    std::ranges::make_heap(entries_, kLater);
    prune_at_ = std::max(prune_at_, 2 * entries_.size());
  }
  size_t hole = entries_.size();
  entries_.emplace_back();
  for (; hole > 0 && time < entries_[(hole - 1) / 2].time; hole = (hole - 1) / 2) {
    entries_[hole] = entries_[(hole - 1) / 2];
  }
  entries_[hole].Assign(time, target, argument);
  entries_[hole].order = pushed_++;
}

EventQueue::Event EventQueue::Heap::Pop() {
  const Event first = entries_.front();
  std::ranges::pop_heap(entries_, kLater);
  entries_.pop_back();
  return first;
}

EventQueue::EventQueue() = default;
EventQueue::~EventQueue() = default;

void EventQueue::ScheduleOffWheel(Time time, uintptr_t target, uintptr_t argument) {
  assert(time >= now_);
  (SlotOf(time) == open_slot_ ? latecomers_ : distant_).Push(time, target, argument);
}

EventQueue::Batch* EventQueue::Occupy(size_t index) {
  occupied_[index / 64] |= uint64_t{1} << (index % 64);
  return TakeOrMake(free_batches_, batches_);
}

int64_t EventQueue::NextOccupiedSlot() const {
  if (free_batches_.size() == batches_.size()) return kNoSlot;
  for (uint64_t slot = open_slot_ + 1;; slot = (slot | 63) + 1) {
    const uint64_t ahead = occupied_[slot % kSlots / 64] >> (slot % 64);
    if (ahead != 0) return static_cast<int64_t>(slot) + std::countr_zero(ahead);
  }
}

Time EventQueue::next_time() const {
  Time next = latecomers_.next_time();
  if (next_in_open_ < open_.size()) next = std::min(next, open_[next_in_open_].time);
  if (next != kNever) return next;
  next = distant_.next_time();
  if (const int64_t slot = NextOccupiedSlot(); slot != kNoSlot) {
    for (const Event& event : *wheel_[slot % kSlots]) next = std::min(next, event.time);
  }
  return next;
}

// A distant event was queued before any of the same instant on the wheel, and a latecomer after.
void EventQueue::RunUntil(Time limit) {
  limit_ = limit;
  while (next_in_open_ < open_.size() || !latecomers_.empty() || OpenNextSlot(limit_)) {
    const Time sorted = next_in_open_ < open_.size() ? open_[next_in_open_].time : kNever;
    const Time late = latecomers_.next_time();
    if (std::min(sorted, late) > limit_) break;
    const Event event = sorted <= late ? open_[next_in_open_++] : latecomers_.Pop();
    if (next_in_open_ + kLookAhead < open_.size()) open_[next_in_open_ + kLookAhead].Prefetch();
    if (event.anticipated() && sorted <= late) AnticipateAfter(anticipated_run_++);
    prefetches_.IssuePortion();
    now_ = event.time;
    event.handler().OnEvent(event.argument);
  }
  now_ = std::max(now_, limit_);
}

inline void EventQueue::Event::Prefetch() const {
  __builtin_prefetch(reinterpret_cast<const void*>(target));
  __builtin_prefetch(reinterpret_cast<const void*>(target + 64));
  __builtin_prefetch(reinterpret_cast<const void*>(argument));
  const uintptr_t further = 64 * uintptr_t{anticipated()};
  __builtin_prefetch(reinterpret_cast<const void*>(argument + further));
  __builtin_prefetch(reinterpret_cast<const void*>(argument + (2 * further)));
}

void EventQueue::StartLookingAhead() {
  for (const Event& event : std::span(open_).first(std::min(open_.size(), kLookAhead + 1))) {
    event.Prefetch();
  }
  if (alarms_.size() < kTimersOfALargeModel || anticipated_alarms_ < kPortsOfALargeModel) return;
  // Without a branch, which would often be mispredicted.
  anticipated_.resize(open_.size());
  size_t count = 0;
  for (const Event& event : open_) {
    anticipated_[count] = &event;
    count += static_cast<size_t>(event.anticipated());
  }
  anticipated_.resize(count);
  for (anticipated_run_ = -(kAnticipationRounds + 1) * kEventsPerRound; anticipated_run_ < 0;
       ++anticipated_run_) {
    AnticipateAfter(anticipated_run_);
  }
}

// The next anticipated event gets its last round, the one after it the round before, and so on.
void EventQueue::AnticipateAfter(ptrdiff_t position) {
  size_t index = position + ((kAnticipationRounds + 1) * kEventsPerRound);
  if (index < anticipated_.size()) anticipated_[index]->Prefetch();
  for (int round = 0; round < kAnticipationRounds; ++round) {
    index -= kEventsPerRound;
    if (index >= anticipated_.size()) continue;
    anticipated_[index]->handler().Anticipate(anticipated_[index]->argument, round);
  }
}

bool EventQueue::OpenNextSlot(Time limit) {
  const int64_t on_wheel = NextOccupiedSlot();
  const int64_t slot =
      std::min(on_wheel, distant_.empty() ? kNoSlot : SlotOf(distant_.next_time()));
  if (slot > SlotOf(limit)) {
    open_slot_ = std::max(open_slot_, SlotOf(limit));
    return false;
  }
  open_slot_ = slot;
  open_.clear();
  next_in_open_ = 0;
  while (!distant_.empty() && SlotOf(distant_.next_time()) == slot) open_.push_back(distant_.Pop());
  if (on_wheel == slot) {
    const size_t index = slot % kSlots;
    Batch* const batch = std::exchange(wheel_[index], nullptr);
    occupied_[index / 64] &= ~(uint64_t{1} << (index % 64));
    if (open_.empty()) {
      open_.swap(*batch);
    } else {
      open_.insert(open_.end(), batch->begin(), batch->end());
      batch->clear();
    }
    free_batches_.push_back(batch);
  }
  anticipated_.clear();
  // In a small model most slots have one event, which runs too soon for a prefetch.
  if (open_.size() == 1) return true;
  SortOpenSlot();
  StartLookingAhead();
  return true;
}

// A radix sort, which keeps the order of equal times. Insertion finishes the job where that is less
// work than another pass.
void EventQueue::SortOpenSlot() {
  constexpr size_t kFew = 8;
  constexpr size_t kMany = 512;
  constexpr int kHalf = kSlotBits / 2;
  if (open_.size() > kMany) {
    Distribute<0, kHalf>(open_, scratch_);
    Distribute<kHalf, kHalf>(open_, scratch_);
    return;
  }
  if (open_.size() > kFew) Distribute<kHalf, kHalf>(open_, scratch_);
  for (size_t i = 1; i < open_.size(); ++i) {
    if (open_[i].time >= open_[i - 1].time) continue;
    const Event event = open_[i];
    size_t place = i;
    for (; place > 0 && event.time < open_[place - 1].time; --place)
      open_[place] = open_[place - 1];
    open_[place] = event;
  }
}

void Alarm::OnEvent(uintptr_t /*argument*/) {
  if (queued_for_ != queue_.now()) return;
  queued_for_ = kNever;
  if (deadline_ == queue_.now()) {
    deadline_ = kNever;
    OnExpiry();
  } else {
    Set(deadline_);
  }
}

Timer::Timer(EventQueue& queue, std::function<void()> on_expiry)
    : alarm_(TakeOrMake(queue.free_alarms_, queue.alarms_, queue)) {
  alarm_->on_expiry = std::move(on_expiry);
}

Timer::~Timer() {
  alarm_->deadline_ = alarm_->queued_for_ = kNever;
  alarm_->on_expiry = nullptr;
  alarm_->queue_.free_alarms_.push_back(alarm_);
}

}  // namespace fauxnic
