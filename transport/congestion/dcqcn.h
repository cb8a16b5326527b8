#pragma once

#include <cstdint>

#include <fauxnic/plugin.h>

#include "transport/congestion/adjustable_rate.h"

namespace fauxnic {

// DCQCN as Zhu et al. give it (SIGCOMM 2015): each notice cuts the rate at once, and only then
// raises alpha. A timer and a byte counter both bring increases.
class Dcqcn final : public CongestionControl {
 public:
  struct Settings {
    void Declare(Parameters& parameters);

    double gain = 1.0 / 256;
    Time notice_interval = 50us;
    Time alpha_timer = 55us;
    Time increase_timer = 55us;
    uint64_t byte_counter = 10'000'000;
    uint64_t fast_recovery_steps = 5;
    Rate additive_step = Rate::BitsPerSecond(40'000'000);
    Rate hyper_step = Rate::BitsPerSecond(400'000'000);
    Rate lowest_rate = Rate::BitsPerSecond(100'000'000);
  };

  Dcqcn(const Settings& settings, const Context& context)
      : settings_(settings), current_(settings.lowest_rate, context.port_rate), target_(current_) {}

  Signals signals() const override { return {.notice_interval = settings_.notice_interval}; }
  Allowance allowance() const override { return {.rate = current_.rate(), .window_bytes = {}}; }
  void OnSent(Time now, uint32_t wire_bytes) override;
  void OnCongestionNotice(Time now) override;

 private:
  void RunIncreaseTimer(Time now);
  void Increase();

  const Settings& settings_;
  AdjustableRate current_;
  AdjustableRate target_;
  double alpha_ = 1;
  Time noticed_at_ = kNever;  // Nothing runs before the first notice.
  uint64_t timer_steps_ = 0;  // These three are since the latest.
  uint64_t byte_steps_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace fauxnic
