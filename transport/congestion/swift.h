#pragma once

#include <cstdint>

#include <fauxnic/plugin.h>

namespace fauxnic {

// Swift (Kumar et al., SIGCOMM 2020): a window that grows while the delay is under a target and
// shrinks in proportion to the excess. Under one MTU, it becomes a rate.
class Swift final : public CongestionControl {
 public:
  struct Settings {
    void Declare(Parameters& parameters);

    Time base_delay = 5us;  // The target's least excess over the base round trip.
    Time hop_delay = 1us;
    Time scaling_range = 25us;
    double scaling_least_window = 0.1;  // Windows are in MTUs,
    double scaling_most_window = 100;
    double additive_step = 1;
    double beta = 0.8;
    double largest_cut = 0.5;
    double least_window = 0.001;
    double most_window_bdps = 2;  // but for this one.
    uint64_t timeouts_to_reset = 5;
  };

  Swift(const Settings& settings, const Context& context);

  Signals signals() const override { return {.every_ack = true}; }
  Allowance allowance() const override;
  void OnAck(Time now, const AckSample& sample) override;
  void OnLoss(Time now, bool timed_out) override;

 private:
  double TargetDelay(uint32_t switches) const;
  void CutOncePerRoundTrip(Time now, double factor);
  void SetWindow(double mtus);

  const Settings& settings_;
  Context context_;
  double window_;
  double most_window_;
  Time round_trip_;
  Time cut_at_ = -kNever;
  uint64_t timeouts_ = 0;  // In a row.
};

}  // namespace fauxnic
