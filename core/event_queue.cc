#include "core/event_queue.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace fauxnic {
namespace {

constexpr size_t kLookAhead = 12;
constexpr ptrdiff_t kEventsPerRound = 2;
// A model with fewer timers or ports than these has few enough for the caches.
constexpr size_t kTimersOfALargeModel = 4096;
constexpr size_t kPortsOfALargeModel = 32;

[[gnu::always_inline]] inline void PrefetchFor(const QueuedEvent& event) {
  __builtin_prefetch(reinterpret_cast<const void*>(event.target));
  __builtin_prefetch(reinterpret_cast<const void*>(event.target + 64));
  const uintptr_t data = event.argument != 0 ? event.argument : event.target;
  __builtin_prefetch(reinterpret_cast<const void*>(data));
  const uintptr_t further = 64 * (event.target & QueuedEvent::kAnticipated);
  __builtin_prefetch(reinterpret_cast<const void*>(data + further));
  __builtin_prefetch(reinterpret_cast<const void*>(data + (2 * further)));
}

}  // namespace

EventQueue::EventQueue() { Open(0); }
EventQueue::~EventQueue() = default;

[[gnu::noinline]] void EventQueue::ScheduleSlowly(Time time, uintptr_t target, uintptr_t argument) {
  assert(time >= now_);
  const int64_t slot = EventWheel::SlotOf(time);
  if (IsOnWheel(slot)) {
    wheel_.Extend(slot);
    wheel_.TryAdd(slot, time, target, argument);
    return;
  }
  sorted_limit_ = std::min(sorted_limit_, time);
  if (time == now_) {
    immediate_.Extend().Assign(time, target, argument);
  } else {
    (slot == open_slot_ ? soon_ : distant_).Push(time, target, argument);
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

// A latecomer was queued after any sorted event of the same instant.
void EventQueue::RunUntil(Time limit) {
  limit_ = limit;
  while (true) {
    has_many_ports() ? RunSorted<true>() : RunSorted<false>();
    const Time late = NextLatecomerTime();
    const Time next = std::min(late, next_sorted_->time);
    if (next == kNever ? !OpenNextSlot() : next > limit_) break;
    if (late < next_sorted_->time) RunLatecomer();
  }
  now_ = std::max(now_, limit_);
}

inline void EventQueue::Run(const QueuedEvent& event) {
  prefetches_.IssuePortion();
  now_ = event.time;
  event.handler().OnEvent(event.argument);
}

template <bool LooksAhead>
void EventQueue::RunSorted() {
  sorted_limit_ = std::min({limit_, NextLatecomerTime(), kNever - Time(1)});
  while (next_sorted_->time <= sorted_limit_) {
    const QueuedEvent& event = *next_sorted_++;
    if constexpr (LooksAhead) {
      if (std::cmp_greater(end_of_sorted_ - next_sorted_, kLookAhead)) PrefetchFor(next_sorted_[kLookAhead]);
      if ((event.target & anticipation_mask_) != 0) AnticipateAfter(anticipated_run_++);
    }
    Run(event);
  }
}

inline void EventQueue::RunLatecomer() {
  if (immediate_.empty() || soon_.next_time() == now_) return Run(soon_.Pop());
  const auto [time, target, argument] = immediate_.front();
  immediate_.DropFront();
  Run({time, target, argument});
}

std::span<QueuedEvent> EventQueue::Open(size_t count) {
  if (const size_t room = count + 1; sorted_.size() < room) [[unlikely]] {
    sorted_.resize(2 * room);
  }
  sorted_[count].time = kNever;
  next_sorted_ = sorted_.data();
  end_of_sorted_ = next_sorted_ + count;
  return std::span(sorted_).first(count);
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
  std::span<QueuedEvent> events = Open(slot == on_wheel ? wheel_.CountIn(slot) : 0);
  if (slot == on_wheel) wheel_.Empty(slot, events);
  if (slot == distant) events = MergeDistant(events.size());
  anticipation_mask_ = 0;
  if (has_many_ports()) StartLookingAhead(events);
  return true;
}

// Each was queued before any of the same instant on the wheel.
[[gnu::noinline]] std::span<QueuedEvent> EventQueue::MergeDistant(size_t from_wheel) {
  size_t count = from_wheel;
  while (distant_.next_time() != kNever && EventWheel::SlotOf(distant_.next_time()) == open_slot_) {
    Open(++count).back() = distant_.Pop();
  }
  const std::span<QueuedEvent> events = Open(count);
  if (from_wheel == 0) return events;
  const std::vector<QueuedEvent> copy(events.begin(), events.end());
  std::ranges::merge(std::span(copy).subspan(from_wheel), std::span(copy).first(from_wheel),
                     events.begin(), {}, &QueuedEvent::time, &QueuedEvent::time);
  return events;
}

bool EventQueue::has_many_ports() const { return anticipated_alarms_ >= kPortsOfALargeModel; }

// The events of a sparse slot would run too soon after a prefetch, so they get theirs a slot early.
void EventQueue::StartLookingAhead(std::span<const QueuedEvent> events) {
  if (events.size() > kLookAhead) {
    for (const QueuedEvent& event : events.first(kLookAhead + 1)) PrefetchFor(event);
    if (alarms_.size() >= kTimersOfALargeModel) StartAnticipating(events);
  }
  const int64_t next = wheel_.FirstOccupiedAfter(open_slot_);
  if (next != EventWheel::kNoSlot && wheel_.CountIn(next) <= kLookAhead) {
    for (const QueuedEvent& event : wheel_.LatestIn(next)) PrefetchFor(event);
  }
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
