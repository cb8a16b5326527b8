#pragma once

#include <algorithm>
#include <cstdint>

#include "core/fifo.h"
#include "core/units.h"

// What work contends for. Each serves in the order of asking and answers at once with a time, so
// contention costs no event.
namespace fauxnic {

// Does one thing at a time: a pipeline's slowest stage, one direction of a bus, a processor.
class Server {
 public:
  // Returns when the work ends.
  Time Serve(Time now, Time work) { return free_at_ = std::max(free_at_, now) + work; }

  Time Backlog(Time now) const { return std::max(Time::zero(), free_at_ - now); }

  // For work that goes ahead of the backlog, and makes that later.
  Time ServeFirst(Time now, Time work) {
    Serve(now, work);
    return now + work;
  }

 private:
  Time free_at_{};
};

// A limit on how many things are under way at once.
class Slots {
 public:
  explicit Slots(uint32_t count) : count_(count) {}

  // Returns when one is free. Each call is followed by one of HoldUntil.
  Time Take(Time now) {
    if (busy_until_.empty() || (busy_until_.size() < count_ && busy_until_.front() > now))
      return now;
    return std::max(now, busy_until_.Pop());
  }
  void HoldUntil(Time time) { busy_until_.Push(time); }

 private:
  uint32_t count_;
  Fifo<Time> busy_until_;
};

}  // namespace fauxnic
