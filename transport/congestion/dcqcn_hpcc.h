#pragma once

#include <cstdint>

#include <fauxnic/plugin.h>

#include "transport/congestion/adjustable_rate.h"

namespace fauxnic {

// DCQCN as HPCC's simulator runs it, after Mellanox's NICs. A notice only sets flags, which two
// timers read: one moves alpha, and then the other cuts the rate. There is no byte counter.
class DcqcnOfHpcc final : public CongestionControl {
 public:
  struct Settings {
    void Declare(Parameters& parameters);

    double gain = 1.0 / 256;
    Time notice_interval{};
    Time alpha_timer = 1us;
    Time decrease_timer = 4us;
    Time increase_timer = 300us;
    uint64_t fast_recovery_steps = 1;
    Rate additive_step = Rate::BitsPerSecond(20'000'000);
    Rate hyper_step = Rate::BitsPerSecond(200'000'000);
    Rate lowest_rate = Rate::Gbps(1);
  };

  DcqcnOfHpcc(const Settings& settings, const Context& context)
      : settings_(settings), current_(settings.lowest_rate, context.port_rate), target_(current_) {}

  Signals signals() const override { return {.notice_interval = settings_.notice_interval}; }
  Allowance allowance() const override { return {.rate = current_.rate(), .window_bytes = {}}; }
  void OnSent(Time now, uint32_t /*wire_bytes*/) override { RunTimers(now); }
  void OnCongestionNotice(Time now) override;

 private:
  void RunTimers(Time now);
  void RunAlphaTimer(Time now);
  void RunIncreaseTimer(Time now);
  void Decrease();

  const Settings& settings_;
  AdjustableRate current_;
  AdjustableRate target_;
  double alpha_ = 1;
  bool alpha_rises_ = false;  // At its timer's next tick.
  uint64_t increases_ = 0;    // Since the latest cut.
  Time first_notice_at_ = kNever;
  Time alpha_at_{};  // That timer's latest tick.
  Time decrease_at_ = kNever;
  Time increase_at_ = kNever;
};

}  // namespace fauxnic
