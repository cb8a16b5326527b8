#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <vector>

#include <fauxnic/plugin.h>

#include "nic_model/pacing/round_robin.h"

namespace fauxnic {

// A ring of slots, as in Carousel (Saeed et al., SIGCOMM 2017). A flow waits in the first slot that
// begins once it is due, so a decision costs the same for any number of flows, and departures are
// rounded up to the slot. One that is due beyond the horizon waits aside for the lap that reaches
// it, and moving it then costs a second decision.
class TimingWheel final : public Scheduler {
 public:
  struct Settings {
    void Declare(Parameters& parameters);

    Time slot = 250ns;
    Time horizon = 1ms;
  };

  TimingWheel(const Settings& settings, const Context& context);

  void Add(Time now, ScheduledFlow& flow) override;
  void Remove(ScheduledFlow& flow) override;
  ScheduledFlow* Pick(Time now) override;
  Time next_pick() const override { return ready_.size() > 0 ? Time::zero() : next_turn_; }
  Cost cost() const override;
  const ScheduledFlow* Upcoming(uint32_t decisions) const override;
  Leeway LeewayOf(const ScheduledFlow& flow) const override {
    return {.after_idling = {},
            .after_waiting = std::max(flow.packet_time() + slot_width_, flow.catch_up)};
  }

 private:
  // Nodes are numbered from 1. A list is a ring of them, known by its last; 0 is the empty one.
  using List = uint32_t;

  struct Node {
    ScheduledFlow* flow = nullptr;  // Null once it is removed.
    int64_t slot = 0;               // Counted from the start of time.
    uint32_t next = 0;
  };

  uint32_t NewNode(ScheduledFlow& flow, int64_t slot);
  void Append(List& list, uint32_t node);
  uint32_t PopFront(List& list);
  void PutInSlot(uint32_t node);
  void TurnTo(Time now);
  void OpenSlot();
  int64_t NextOccupied(int64_t from, int64_t end) const;

  TurnQueue ready_;
  Time next_turn_ = kNever;
  uint32_t waiting_ = 0;
  uint32_t moves_owed_ = 0;  // For the flows that were put aside, a decision each.
  Time slot_width_;
  int64_t slot_count_;

  int64_t cursor_ = 0;  // The wheel holds the slots from here on.
  // These two stay empty until a flow has to wait.
  std::vector<List> slots_;
  std::vector<uint64_t> occupied_;
  std::pmr::unsynchronized_pool_resource lap_pool_;  // Keeps a search among them to few pages.
  std::pmr::map<int64_t, std::vector<uint32_t>> later_laps_{&lap_pool_};
  std::vector<Node> nodes_;
  uint32_t free_nodes_ = 0;  // The top of a stack.
  uint32_t in_slots_ = 0;
};

}  // namespace fauxnic
