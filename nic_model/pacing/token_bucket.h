#pragma once

#include <cstdint>

#include <fauxnic/plugin.h>

#include "nic_model/pacing/flow_heap.h"
#include "nic_model/pacing/round_robin.h"

namespace fauxnic {

// Each flow has a bucket that fills at its rate, and may send while that has tokens. One that has
// run out joins a ring, which a scanner goes round to refill them. So the more flows wait, the
// later each is noticed, and a bucket that overflows meanwhile costs its flow rate.
//
// The tokens are the flow's leeway: a full bucket is a `due` that far in the past.
class TokenBucket final : public Scheduler {
 public:
  struct Settings {
    void Declare(Parameters& parameters);

    uint64_t burst = 16 << 10;  // For a flow whose limit doesn't say.
    uint64_t scan_cycles = 2;   // For each flow in the ring.
  };

  TokenBucket(const Settings& settings, const Context& context)
      : burst_(settings.burst),
        visit_time_(context.cycle * static_cast<int64_t>(settings.scan_cycles)) {}

  void Add(Time now, ScheduledFlow& flow) override;
  void Remove(ScheduledFlow& flow) override;
  ScheduledFlow* Pick(Time now) override;
  Time next_pick() const override { return ready_.size() > 0 ? Time::zero() : ring_.next_time(); }
  Cost cost() const override;
  const ScheduledFlow* Upcoming(uint32_t decisions) const override {
    return ready_.Peek(decisions);
  }
  Leeway LeewayOf(const ScheduledFlow& flow) const override;

 private:
  uint64_t burst_;
  Time visit_time_;
  TurnQueue ready_;
  FlowHeap ring_;  // By the visit that will find tokens, so that the others needn't be simulated.
};

}  // namespace fauxnic
