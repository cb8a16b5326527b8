#pragma once

#include <cstddef>
#include <cstdint>

#include <fauxnic/scheduler.h>

#include "core/fifo.h"

namespace fauxnic {

// Flows that may send, in the order in which they became so.
class TurnQueue {
 public:
  // Tickets from here up are free for a scheduler's other uses.
  static constexpr uint64_t kFirstFreeTicket = uint64_t{1} << 63;

  static bool Holds(const ScheduledFlow& flow) { return flow.ticket < kFirstFreeTicket; }

  size_t size() const { return size_; }

  void Push(ScheduledFlow& flow) {
    flow.ticket = taken_ + turns_.size();
    turns_.Push(&flow);
    ++size_;
  }

  void Remove(const ScheduledFlow& flow) {
    turns_[flow.ticket - taken_] = nullptr;
    --size_;
  }

  // These two give null if there is none.
  const ScheduledFlow* Peek(size_t place) const {
    return place < turns_.size() ? turns_[place] : nullptr;
  }
  ScheduledFlow* Pop() {
    while (!turns_.empty()) {
      ++taken_;
      if (ScheduledFlow* const flow = turns_.Pop()) {
        --size_;
        return flow;
      }
    }
    return nullptr;
  }

 private:
  Fifo<ScheduledFlow*> turns_;  // Null where a flow was removed.
  uint64_t taken_ = 0;
  size_t size_ = 0;
};

// No pacing: the flows take turns.
class RoundRobin final : public Scheduler {
 public:
  explicit RoundRobin(const Context& /*context*/) {}

  void Add(Time /*now*/, ScheduledFlow& flow) override { turns_.Push(flow); }
  void Remove(ScheduledFlow& flow) override { turns_.Remove(flow); }
  ScheduledFlow* Pick(Time /*now*/) override { return turns_.Pop(); }
  Time next_pick() const override { return turns_.size() > 0 ? Time::zero() : kNever; }
  const ScheduledFlow* Upcoming(uint32_t decisions) const override {
    return turns_.Peek(decisions);
  }
  bool holds_rates() const override { return false; }

  // A link for each flow.
  Cost cost() const override {
    return {.cycles_per_decision = 1, .state_bytes = 4 * turns_.size()};
  }

 private:
  TurnQueue turns_;
};

}  // namespace fauxnic
