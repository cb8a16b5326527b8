#include "core/event_queue.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace fauxnic {
namespace {

constexpr QueuedEvent kLast = {.time = kNever};
constexpr ptrdiff_t kLookAhead = 12;
constexpr ptrdiff_t kEventsPerRound = 2;
// A model with fewer timers or ports than these has few enough for the caches.
constexpr size_t kTimersOfALargeModel = 4096;
constexpr size_t kPortsOfALargeModel = 32;

[[gnu::always_inline]] inline void PrefetchFor(const QueuedEvent& event) {
  __builtin_prefetch(reinterpret_cast<const void*>(event.target));
  __builtin_prefetch(reinterpret_cast<const void*>(event.target + 64));
  __builtin_prefetch(reinterpret_cast<const void*>(event.argument));
  const uintptr_t further = 64 * (event.target & QueuedEvent::kAnticipated);
  __builtin_prefetch(reinterpret_cast<const void*>(event.argument + further));
  __builtin_prefetch(reinterpret_cast<const void*>(event.argument + (2 * further)));
}

}  // namespace

EventQueue::EventQueue() : next_sorted_(&kLast) {}
EventQueue::~EventQueue() = default;

[[gnu::noinline]] void EventQueue::ScheduleOffWheel(Time time, uintptr_t target,
                                                    uintptr_t argument) {
  assert(time >= now_);
  sorted_limit_ = std::min(sorted_limit_, time);
  if (time == now_) {
    immediate_.Extend().Assign(time, target, argument);
  } else {
    (EventWheel::SlotOf(time) == open_slot_ ? soon_ : distant_).Push(time, target, argument);
  }
}

Time EventQueue::NextLatecomerTime() const { return immediate_.empty() ? soon_.next_time() : now_; }

Time EventQueue::next_time() const {
  const Time in_open_slot = std::min(next_sorted_->time, NextLatecomerTime());
  if (in_open_slot != kNever) return in_open_slot;
  const int64_t slot = wheel_.FirstOccupiedAfter(open_slot_);
  return std::min(distant_.next_time(),
                  slot != EventWheel::kNoSlot ? wheel_.EarliestIn(slot) : kNever);
}

// A slot that has events must be opened in the usual way, even if all of them are later.
bool EventQueue::SkipPastTheRest(Time time) {
  assert(time >= now_);
  if (time > limit_ || time >= NextLatecomerTime()) return false;
  if (const int64_t slot = EventWheel::SlotOf(time); slot != open_slot_) {
    if (slot >= wheel_.FirstOccupiedAfter(open_slot_) ||
        slot >= EventWheel::SlotOf(distant_.next_time())) {
      return false;
    }
    open_slot_ = slot;
  }
  now_ = time;
  ++skips_;
  return true;
}

// A latecomer was queued after any sorted event of the same instant.
void EventQueue::RunUntil(Time limit) {
  limit_ = limit;
  while (true) {
    const Time late = NextLatecomerTime();
    const Time sorted = next_sorted_->time;
    if (late < sorted) {
      if (late > limit_) break;
      RunLatecomer();
      continue;
    }
    if (sorted == kNever ? !OpenNextSlot() : sorted > limit_) break;
    sorted_limit_ = std::min({limit_, late, kNever - Time(1)});
    last_to_prefetch_ != nullptr ? RunSortedLookingAhead() : RunSorted();
  }
  now_ = std::max(now_, limit_);
}

inline void EventQueue::Run(const QueuedEvent& event) {
  prefetches_.IssuePortion();
  now_ = event.time;
  event.handler().OnEvent(event.argument);
}

inline void EventQueue::RunSorted() {
  while (next_sorted_->time <= sorted_limit_) Run(*next_sorted_++);
}

inline void EventQueue::RunSortedLookingAhead() {
  while (next_sorted_->time <= sorted_limit_) {
    const QueuedEvent& event = *next_sorted_++;
    if (last_to_prefetch_ - next_sorted_ >= kLookAhead) PrefetchFor(next_sorted_[kLookAhead]);
    if ((event.target & anticipation_mask_) != 0) AnticipateAfter(anticipated_run_++);
    Run(event);
  }
}

inline void EventQueue::RunLatecomer() {
  if (immediate_.empty() || soon_.next_time() == now_) return Run(soon_.Pop());
  const auto [time, target, argument] = immediate_.front();
  immediate_.DropFront();
  Run({time, target, argument});
}

bool EventQueue::OpenNextSlot() {
  const int64_t on_wheel = wheel_.FirstOccupiedAfter(open_slot_);
  const int64_t distant = distant_.next_time() == kNever ? EventWheel::kNoSlot
                                                         : EventWheel::SlotOf(distant_.next_time());
  const int64_t slot = std::min(on_wheel, distant);
  if (slot > EventWheel::SlotOf(limit_)) {
    open_slot_ = std::max(open_slot_, EventWheel::SlotOf(limit_));
    return false;
  }
  open_slot_ = slot;
  std::span<QueuedEvent> events;
  if (slot == on_wheel) events = wheel_.Empty(slot);
  if (slot == distant) events = MergeDistant(events);
  std::to_address(events.end())->time = kNever;
  next_sorted_ = events.data();
  last_to_prefetch_ = nullptr;
  // The events of a sparse slot would run too soon after a prefetch.
  if (std::ssize(events) > kLookAhead && anticipated_alarms_ >= kPortsOfALargeModel) {
    StartLookingAhead(events);
  }
  return true;
}

// Each was queued before any of the same instant on the wheel.
[[gnu::noinline]] std::span<QueuedEvent> EventQueue::MergeDistant(
    std::span<const QueuedEvent> from_wheel) {
  merged_.clear();
  auto next = from_wheel.begin();
  while (distant_.next_time() != kNever && EventWheel::SlotOf(distant_.next_time()) == open_slot_) {
    while (next != from_wheel.end() && next->time < distant_.next_time()) {
      merged_.push_back(*next++);
    }
    merged_.push_back(distant_.Pop());
  }
  merged_.insert(merged_.end(), next, from_wheel.end());
  merged_.push_back(kLast);
  return std::span(merged_).first(merged_.size() - 1);
}

void EventQueue::StartLookingAhead(std::span<const QueuedEvent> events) {
  anticipation_mask_ = 0;
  last_to_prefetch_ = &events.back();
  for (const QueuedEvent& event : events.first(kLookAhead + 1)) PrefetchFor(event);
  if (alarms_.size() >= kTimersOfALargeModel) StartAnticipating(events);
}

void EventQueue::StartAnticipating(std::span<const QueuedEvent> events) {
  anticipation_mask_ = QueuedEvent::kAnticipated;
  // Without a branch, which would often be mispredicted.
  anticipated_.resize(events.size());
  size_t count = 0;
  for (const QueuedEvent& event : events) {
    anticipated_[count] = &event;
    count += event.target & QueuedEvent::kAnticipated;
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
  if (index < anticipated_.size()) PrefetchFor(*anticipated_[index]);
  for (int round = 0; round < kAnticipationRounds; ++round) {
    index -= kEventsPerRound;
    if (index >= anticipated_.size()) continue;
    anticipated_[index]->handler().Anticipate(anticipated_[index]->argument, round);
  }
}

Timer::Timer(EventQueue& queue, std::function<void()> on_expiry) {
  if (queue.free_alarms_.empty()) {
    alarm_ = queue.alarms_.emplace_back(std::make_unique<EventQueue::PooledAlarm>(queue)).get();
  } else {
    alarm_ = queue.free_alarms_.back();
    queue.free_alarms_.pop_back();
  }
  alarm_->on_expiry = std::move(on_expiry);
}

Timer::~Timer() {
  alarm_->deadline_ = alarm_->queued_for_ = kNever;
  alarm_->on_expiry = nullptr;
  alarm_->queue_.free_alarms_.push_back(alarm_);
}

}  // namespace fauxnic
