#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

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

  // The next ones, at least one and at most `wanted`. Each says when it is free, and the caller
  // sets that anew.
  std::span<Time> Take(uint64_t wanted) {
    const uint32_t first = next_;
    const auto end = static_cast<uint32_t>(std::min<uint64_t>(first + wanted, count_));
    if (end > busy_until_.size()) busy_until_.resize(end);
    next_ = end == count_ ? 0 : end;
    return std::span(busy_until_).subspan(first, end - first);
  }

 private:
  uint32_t count_;
  uint32_t next_ = 0;             // They are used in turn,
  std::vector<Time> busy_until_;  // and made at their first use.
};

}  // namespace fauxnic
