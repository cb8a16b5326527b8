#pragma once

#include <algorithm>
#include <cstdint>

#include "core/units.h"
#include "nic_model/cache.h"
#include "nic_model/contexts.h"
#include "nic_model/profile.h"
#include "nic_model/resources.h"

namespace fauxnic {

// The transmit or the receive pipeline. A packet holds its slowest stage for some cycles, and comes
// out a fixed time later.
class Pipeline {
 public:
  struct Passage {
    Time out_at;
    Time context_miss;  // A further wait.
  };

  Pipeline(const Profile& profile, uint32_t packet_cycles, uint32_t latency_cycles, Cache& contexts)
      : cycle_(profile.cycle()),
        latency_(latency_cycles * cycle_),
        packet_cycles_(packet_cycles),
        fill_cycles_(profile.context_fill_cycles),
        contexts_(contexts) {}

  Passage Pass(Time start, Contexts needed, uint32_t extra_cycles = 0) {
    Time miss = contexts_.Fetch(needed.queue);
    uint32_t cycles = packet_cycles_ + extra_cycles + (miss > Time::zero() ? fill_cycles_ : 0);
    if (needed.channel != 0) {
      const Time second = contexts_.Fetch(needed.channel);
      if (second > Time::zero()) cycles += fill_cycles_;
      miss = std::max(miss, second);
    }
    return {.out_at = stage_.Serve(start, cycles * cycle_) + latency_, .context_miss = miss};
  }

  // For one that goes ahead of the backlog, and whose context is on the chip.
  Time PassFirst(Time now) { return stage_.ServeFirst(now, packet_cycles_ * cycle_) + latency_; }

  const Cache& contexts() const { return contexts_; }

 private:
  Server stage_;
  Time cycle_;
  Time latency_;
  uint32_t packet_cycles_;
  uint32_t fill_cycles_;
  Cache& contexts_;
};

}  // namespace fauxnic
