#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fauxnic/plugin.h>

#include "transport/congestion/adjustable_rate.h"

namespace fauxnic {

// HPCC (Li et al., SIGCOMM 2019): switches report how busy their ports are, and the sender scales
// its window so that the busiest is just short of full. The window is the rate times the base
// round trip, so only the rate is kept.
class Hpcc final : public CongestionControl {
 public:
  struct Settings {
    void Declare(Parameters& parameters);

    double eta = 0.95;
    uint64_t max_stage = 0;
    // Not in the paper. Streams that merge queue a packet or two even below capacity, and a slow
    // flow meets those of a fast one more often than the reverse. Counting them starves it.
    uint64_t ignored_packets = 2;
    Rate additive_step = Rate::BitsPerSecond(40'000'000);
    Rate lowest_rate = Rate::BitsPerSecond(100'000'000);
  };

  Hpcc(const Settings& settings, const Context& context);

  Signals signals() const override { return {.telemetry = true}; }
  Allowance allowance() const override;
  void OnAck(Time now, const AckSample& sample) override;

 private:
  bool MeasureUtilisation(std::span<const HopReport> hops);

  const Settings& settings_;
  double base_round_trip_;  // In seconds.
  uint64_t ignored_bytes_;  // Of each queue.
  AdjustableRate rate_;
  double reference_;  // It moves once in a round trip, so that no queue is reacted to twice.
  double utilisation_ = 1;
  uint64_t stage_ = 0;
  uint64_t round_ends_after_ = 0;
  std::vector<HopReport> latest_;  // Of each port.
};

}  // namespace fauxnic
