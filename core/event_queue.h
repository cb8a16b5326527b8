#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/event_handler.h"
#include "core/event_heap.h"
#include "core/event_wheel.h"
#include "core/fifo.h"
#include "core/prefetch.h"
#include "core/units.h"

namespace fauxnic {

// The model's clock and agenda. Events at one instant run in the order in which they were queued.
//
// Nearly all are due within microseconds, so they go unsorted into the slots of a timing wheel, and
// a slot is sorted when it opens. Heaps take the rest.
class EventQueue {
 public:
  EventQueue();
  ~EventQueue();
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;

  Time now() const { return now_; }

  // No event runs before this; kNever when none is queued.
  Time next_time() const;

  // Can't be taken back, so the handler must last as long as the queue runs; see Timer.
  //
  // Two cache lines of the handler are prefetched, and one at the argument, which had better be an
  // address. An `anticipated` event gets three there, and in a large model its rounds of
  // Anticipate.
  [[gnu::always_inline]] void Schedule(Time time, EventHandler& handler, uintptr_t argument,
                                       bool anticipated = false) {
    const uintptr_t target = reinterpret_cast<uintptr_t>(&handler) | uintptr_t{anticipated};
    if (IsOnWheel(EventWheel::SlotOf(time))) {
      wheel_.Add(time, target, argument);
    } else {
      ScheduleOffWheel(time, target, argument);
    }
  }

  // Runs everything due up to and including `limit`, and leaves the clock there.
  void RunUntil(Time limit);
  // From an event: brings that limit forward to now.
  void Halt() { limit_ = sorted_limit_ = now_; }

  // From an event that would end by queueing its own sequel. If that would be the next to run, this
  // moves the clock to `time` and returns true, and the event goes on in its place.
  bool SkipTo(Time time) { return time < next_sorted_->time && SkipPastTheRest(time); }
  // How many events that has spared.
  uint64_t skips() const { return skips_; }

  // Each event issues a portion of it.
  PrefetchQueue& prefetches() { return prefetches_; }

 private:
  template <typename Owner>
  friend class Alarm;
  friend class Timer;
  class PooledAlarm;

  bool IsOnWheel(int64_t slot) const {
    return static_cast<uint64_t>(slot - open_slot_ - 1) < EventWheel::kSlots - 1;
  }
  void ScheduleOffWheel(Time time, uintptr_t target, uintptr_t argument);
  Time NextLatecomerTime() const;
  bool SkipPastTheRest(Time time);
  void RunSorted();
  void RunSortedLookingAhead();
  void RunLatecomer();
  void Run(const QueuedEvent& event);
  bool OpenNextSlot();
  std::span<QueuedEvent> MergeDistant(std::span<const QueuedEvent> from_wheel);
  void StartLookingAhead(std::span<const QueuedEvent> events);
  void StartAnticipating(std::span<const QueuedEvent> events);
  void AnticipateAfter(ptrdiff_t position);

  Time now_{};
  int64_t open_slot_ = 0;  // That of now_.
  Time limit_{};

  // What the open slot held when it opened, and then an event at kNever.
  const QueuedEvent* next_sorted_;
  const QueuedEvent* last_to_prefetch_ = nullptr;  // Null in a slot that gets no prefetches.
  Time sorted_limit_{};  // They may run up to this time without a look at anything else.

  // Latecomers were queued for the open slot since: for the instant that it was then, or later.
  Fifo<QueuedEvent> immediate_;
  EventHeap soon_;
  EventHeap distant_;                // Beyond the wheel.
  std::vector<QueuedEvent> merged_;  // The open slot's events, if some were distant.

  std::vector<const QueuedEvent*> anticipated_;  // Among the sorted ones, in a large model.
  ptrdiff_t anticipated_run_ = 0;
  uintptr_t anticipation_mask_ = 0;  // A flag, as a mask so that one test covers the event too.
  size_t anticipated_alarms_ = 0;    // Each NIC has one.
  std::vector<std::unique_ptr<PooledAlarm>> alarms_;
  std::vector<PooledAlarm*> free_alarms_;
  uint64_t skips_ = 0;

  PrefetchQueue prefetches_;
  EventWheel wheel_;
};

// A deadline that can be moved. Postponing and cancelling only store the new one, since a transport
// does one or the other for every acknowledgement. It must last as long as the queue runs.
//
// Its owner derives from it, and has `OnExpiry()` and `kAnticipated`.
template <typename Owner>
class Alarm : public EventHandler {
 public:
  // A deadline in the past means now, and kNever cancels.
  void Set(Time deadline) {
    deadline_ = std::max(deadline, queue_.now());
    if (deadline_ < queued_for_) {
      queue_.Schedule(queued_for_ = deadline_, *this, reinterpret_cast<uintptr_t>(this),
                      Owner::kAnticipated);
    }
  }
  void SetNoLaterThan(Time deadline) {
    if (deadline < deadline_) Set(deadline);
  }
  void Cancel() { deadline_ = kNever; }

  // For the end of OnExpiry. Either sets the alarm, or returns true with the clock at the deadline.
  bool SetOrSkipTo(Time deadline) {
    if (queue_.SkipTo(std::max(deadline, queue_.now()))) {
      deadline_ = queued_for_ = kNever;
      return true;
    }
    Set(deadline);
    return false;
  }

  bool running() const { return deadline_ != kNever; }

 private:
  friend Owner;
  friend class Timer;

  explicit Alarm(EventQueue& queue) : queue_(queue) {
    if (Owner::kAnticipated) ++queue.anticipated_alarms_;
  }

  void OnEvent(uintptr_t /*argument*/) final {
    if (queued_for_ != queue_.now()) return;
    queued_for_ = kNever;
    if (deadline_ == queue_.now()) {
      deadline_ = kNever;
      static_cast<Owner*>(this)->OnExpiry();
    } else {
      Set(deadline_);
    }
  }
  bool Awaits(Time time) const final { return time == queued_for_; }

  EventQueue& queue_;
  Time deadline_ = kNever;
  Time queued_for_ = kNever;
};

// It fills one cache line.
class alignas(64) EventQueue::PooledAlarm final : public Alarm<PooledAlarm> {
 public:
  static constexpr bool kAnticipated = false;

  explicit PooledAlarm(EventQueue& queue) : Alarm(queue) {}
  void OnExpiry() const { on_expiry(); }

  std::function<void()> on_expiry;
};

// An alarm that calls a function, and may be destroyed at any time. Its state stays with the queue.
class Timer {
 public:
  Timer(EventQueue& queue, std::function<void()> on_expiry);
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void Set(Time deadline) { alarm_->Set(deadline); }
  void SetNoLaterThan(Time deadline) { alarm_->SetNoLaterThan(deadline); }
  void Cancel() { alarm_->Cancel(); }
  bool running() const { return alarm_->running(); }

  void AddTo(Footprint& footprint) const { footprint.Add(alarm_); }

 private:
  EventQueue::PooledAlarm* alarm_;
};

}  // namespace fauxnic
