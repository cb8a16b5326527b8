#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/units.h"

namespace fauxnic {

class Timer;

// The model's clock and agenda. Timers due at one instant fire in the order they were queued.
class EventQueue {
 public:
  EventQueue() = default;
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;

  Time now() const { return now_; }

  // No timer fires before this; kNever when none is queued.
  Time next_time() const { return heap_.empty() ? kNever : heap_.front().time; }

  // Fires everything due up to and including `limit`, and leaves the clock there.
  void RunUntil(Time limit);

 private:
  friend class Timer;

  struct Entry {
    Time time;
    uint64_t order;
    Timer* timer;

    bool Precedes(const Entry& other) const {
      return time != other.time ? time < other.time : order < other.order;
    }
  };

  void Insert(Timer& timer);
  void Remove(Timer& timer);
  void Settle(size_t hole, Entry entry);
  void Place(size_t position, const Entry& entry);

  std::vector<Entry> heap_;
  Time now_{};
  uint64_t next_order_ = 0;
};

// Calls a function at a deadline. Postponing and cancelling only store the new deadline, since a
// transport does one or the other for every acknowledgement.
class Timer {
 public:
  Timer(EventQueue& queue, std::function<void()> on_expiry)
      : queue_(queue), on_expiry_(std::move(on_expiry)) {}
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  // A deadline in the past means now, and kNever cancels.
  void Set(Time deadline);
  void SetNoLaterThan(Time deadline) {
    if (deadline < deadline_) Set(deadline);
  }
  void Cancel() { deadline_ = kNever; }

  bool running() const { return deadline_ != kNever; }

 private:
  friend class EventQueue;
  static constexpr size_t kNotQueued = SIZE_MAX;

  EventQueue& queue_;
  std::function<void()> on_expiry_;
  Time deadline_ = kNever;
  size_t position_ = kNotQueued;
};

}  // namespace fauxnic
