#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "core/prefetch.h"
#include "core/units.h"

namespace fauxnic {

class EventHandler {
 public:
  virtual ~EventHandler() = default;

  virtual void OnEvent(uintptr_t argument) = 0;

  // An event that asked for this is coming; see prefetch.h.
  virtual void Anticipate(uintptr_t /*argument*/, int /*round*/) {}

  // False lets the queue forget an event early.
  virtual bool Awaits(Time /*time*/) const { return true; }
};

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
  // Two cache lines of the handler are prefetched, and one at the argument. An `anticipated` event
  // gets three there, and in a large model its rounds of Anticipate.
  void Schedule(Time time, EventHandler& handler, uintptr_t argument = 0,
                bool anticipated = false) {
    const uintptr_t target = reinterpret_cast<uintptr_t>(&handler) | uintptr_t{anticipated};
    const int64_t slot = SlotOf(time);
    if (static_cast<uint64_t>(slot - open_slot_ - 1) >= kSlots - 1) {
      ScheduleOffWheel(time, target, argument);
      return;
    }
    Batch*& batch = wheel_[slot % kSlots];
    if (batch == nullptr) batch = Occupy(slot % kSlots);
    // Field by field, since a copy would wait for every earlier store to reach the cache.
    batch->emplace_back().Assign(time, target, argument);
  }

  // Runs everything due up to and including `limit`, and leaves the clock there.
  void RunUntil(Time limit);
  // From an event: brings that limit forward to now.
  void Halt() { limit_ = now_; }

  // Each event issues a portion of it.
  PrefetchQueue& prefetches() { return prefetches_; }

 private:
  friend class Alarm;
  friend class Timer;
  class PooledAlarm;

  static constexpr int kSlotBits = 14;  // About 16 ns.
  static constexpr size_t kSlots = 4096;
  static constexpr int64_t kNoSlot = INT64_MAX;

  struct Event {
    Event() {}  // NOLINT(modernize-use-equals-default): growing a batch need not zero it.

    EventHandler& handler() const {
      return *reinterpret_cast<EventHandler*>(target & ~uintptr_t{1});
    }
    bool anticipated() const { return (target & 1) != 0; }
    void Prefetch() const;
    void Assign(Time when, uintptr_t whom, uintptr_t what) {
      time = when;
      target = whom;
      argument = what;
    }

    Time time;
    uintptr_t target;  // The handler's address, and a flag in its lowest bit.
    uintptr_t argument;
  };
  using Batch = std::vector<Event>;

  class Heap {
   public:
    bool empty() const { return entries_.empty(); }
    Time next_time() const { return empty() ? kNever : entries_.front().time; }
    void Push(Time time, uintptr_t target, uintptr_t argument);
    Event Pop();

   private:
    struct Entry : Event {
      uint64_t order;
    };

    std::vector<Entry> entries_;
    uint64_t pushed_ = 0;
    size_t prune_at_ = 1024;
  };

  static int64_t SlotOf(Time time) { return time.count() >> kSlotBits; }
  void ScheduleOffWheel(Time time, uintptr_t target, uintptr_t argument);
  Batch* Occupy(size_t index);
  int64_t NextOccupiedSlot() const;
  bool OpenNextSlot(Time limit);
  void SortOpenSlot();
  void StartLookingAhead();
  void AnticipateAfter(ptrdiff_t position);

  Time now_{};
  Time limit_{};
  int64_t open_slot_ = 0;
  Batch open_;  // What the open slot held when it opened.
  size_t next_in_open_ = 0;
  std::vector<const Event*> anticipated_;  // Among those.
  ptrdiff_t anticipated_run_ = 0;
  size_t anticipated_alarms_ = 0;  // Each NIC has one.
  Heap latecomers_;                // Queued for the open slot since.
  Heap distant_;                   // Beyond the wheel.
  Batch scratch_;
  PrefetchQueue prefetches_;

  std::array<uint64_t, kSlots / 64> occupied_{};
  std::array<Batch*, kSlots> wheel_{};
  std::vector<std::unique_ptr<Batch>> batches_;
  std::vector<Batch*> free_batches_;
  std::vector<std::unique_ptr<PooledAlarm>> alarms_;
  std::vector<PooledAlarm*> free_alarms_;
};

// A deadline that can be moved. Postponing and cancelling only store the new one, since a transport
// does one or the other for every acknowledgement. It must last as long as the queue runs.
class Alarm : public EventHandler {
 public:
  explicit Alarm(EventQueue& queue, bool anticipated = false)
      : queue_(queue), anticipated_(anticipated) {
    if (anticipated) ++queue.anticipated_alarms_;
  }

  // A deadline in the past means now, and kNever cancels.
  void Set(Time deadline) {
    deadline_ = std::max(deadline, queue_.now());
    if (deadline_ < queued_for_) queue_.Schedule(queued_for_ = deadline_, *this, 0, anticipated_);
  }
  void SetNoLaterThan(Time deadline) {
    if (deadline < deadline_) Set(deadline);
  }
  void Cancel() { deadline_ = kNever; }

  bool running() const { return deadline_ != kNever; }

 protected:
  virtual void OnExpiry() = 0;

 private:
  friend class Timer;

  void OnEvent(uintptr_t argument) final;
  bool Awaits(Time time) const final { return time == queued_for_; }

  EventQueue& queue_;
  Time deadline_ = kNever;
  Time queued_for_ = kNever;
  bool anticipated_;
};

class EventQueue::PooledAlarm final : public Alarm {
 public:
  using Alarm::Alarm;
  void OnExpiry() override { on_expiry(); }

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
