#pragma once

#include <bit>

#include <fauxnic/scheduler.h>

#include "nic_model/pacing/flow_heap.h"

namespace fauxnic {

// Earliest departure first, from a binary heap. No flow waits longer than the port makes it, but a
// decision costs more with each doubling of their number.
class Exact final : public Scheduler {
 public:
  explicit Exact(const Context& /*context*/) {}

  void Add(Time /*now*/, ScheduledFlow& flow) override { heap_.Push(flow.due, flow); }
  void Remove(ScheduledFlow& flow) override { heap_.Remove(flow); }
  ScheduledFlow* Pick(Time now) override { return heap_.PopDue(now); }
  Time next_pick() const override { return heap_.next_time(); }

  // A comparison and a move at each level. A flow has a time, its number and its place.
  Cost cost() const override {
    return {.cycles_per_decision = 2 + (2 * static_cast<uint32_t>(std::bit_width(heap_.size()))),
            .state_bytes = 16 * heap_.size()};
  }

 private:
  FlowHeap heap_;
};

}  // namespace fauxnic
