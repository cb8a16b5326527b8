#pragma once

#include <cstdint>
#include <optional>

#include <fauxnic/plugin.h>

#include "transport/congestion/adjustable_rate.h"

namespace fauxnic {

// TIMELY (Mittal et al., SIGCOMM 2015): the rate follows the gradient of the round-trip time. It
// moves once in each round trip, as in HPCC's simulator.
class Timely final : public CongestionControl {
 public:
  struct Settings {
    void Declare(Parameters& parameters);

    double alpha = 0.875;
    double beta = 0.8;
    Time low_rtt = 50us;
    Time high_rtt = 500us;
    Time least_rtt = 20us;
    uint64_t hyper_after = 5;
    Rate additive_step = Rate::BitsPerSecond(100'000'000);
    Rate hyper_step = Rate::BitsPerSecond(500'000'000);
    Rate lowest_rate = Rate::Gbps(1);
  };

  Timely(const Settings& settings, const Context& context)
      : settings_(settings), rate_(settings.lowest_rate, context.port_rate) {}

  Signals signals() const override { return {.every_ack = true}; }
  Allowance allowance() const override { return {.rate = rate_.rate(), .window_bytes = {}}; }
  void OnAck(Time now, const AckSample& sample) override;

 private:
  void Adjust(Time rtt, Time previous_rtt);

  const Settings& settings_;
  AdjustableRate rate_;
  std::optional<Time> previous_rtt_;
  double rtt_change_ = 0;   // Smoothed, in seconds.
  uint64_t increases_ = 0;  // In a row.
  uint64_t round_ends_after_ = 0;
};

}  // namespace fauxnic
