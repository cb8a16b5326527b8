#include "transport/congestion/dcqcn_hpcc.h"

#include <cmath>
#include <utility>

namespace fauxnic {

void DcqcnOfHpcc::Settings::Declare(Parameters& parameters) {
  parameters.Number("gain", gain, 0, 1);
  parameters.Duration("notice_interval", notice_interval, 0s, kLongestSetting);
  parameters.Duration("alpha_timer", alpha_timer, 100ns, kLongestSetting);
  parameters.Duration("decrease_timer", decrease_timer, 100ns, kLongestSetting);
  parameters.Duration("increase_timer", increase_timer, 1us, kLongestSetting);
  parameters.Count("fast_recovery_steps", fast_recovery_steps, 0, 1'000);
  parameters.Bandwidth("additive_step", additive_step, kSlowestSetting, kFastestLink);
  parameters.Bandwidth("hyper_step", hyper_step, kSlowestSetting, kFastestLink);
  parameters.Bandwidth("lowest_rate", lowest_rate, kSlowestSetting, kFastestLink);
}

// The alpha and decrease timers tick from the first notice on.
void DcqcnOfHpcc::OnCongestionNotice(Time now) {
  if (first_notice_at_ == kNever) {
    first_notice_at_ = alpha_at_ = now;
  } else {
    RunTimers(now);
    RunAlphaTimer(now);
    alpha_rises_ = true;
  }
  decrease_at_ =
      now + settings_.decrease_timer - ((now - first_notice_at_) % settings_.decrease_timer);
}

void DcqcnOfHpcc::RunTimers(Time now) {
  if (decrease_at_ <= now) Decrease();
  RunIncreaseTimer(now);
}

void DcqcnOfHpcc::RunAlphaTimer(Time now) {
  int64_t ticks = (now - alpha_at_) / settings_.alpha_timer;
  if (ticks == 0) return;
  alpha_at_ += ticks * settings_.alpha_timer;
  if (std::exchange(alpha_rises_, false)) {
    alpha_ = ((1 - settings_.gain) * alpha_) + settings_.gain;
    --ticks;
  }
  alpha_ *= std::pow(1 - settings_.gain, ticks);
}

// Cuts that follow each other with no increase between them leave the target where it was.
void DcqcnOfHpcc::Decrease() {
  const Time time = std::exchange(decrease_at_, kNever);
  RunIncreaseTimer(time);
  RunAlphaTimer(time);
  if (std::exchange(increases_, 0) > 0) target_ = current_;
  current_.Set(current_.value() * (1 - (alpha_ / 2)));
  increase_at_ = time + settings_.increase_timer;
}

void DcqcnOfHpcc::RunIncreaseTimer(Time now) {
  while (increase_at_ <= now) {
    if (increases_ >= settings_.fast_recovery_steps) {
      const bool hyper = increases_ > settings_.fast_recovery_steps;
      target_.Set(target_.value() +
                  InBitsPerSecond(hyper ? settings_.hyper_step : settings_.additive_step));
    }
    current_.Set((current_.value() + target_.value()) / 2);
    ++increases_;
    increase_at_ = current_.at_port_rate() ? kNever : increase_at_ + settings_.increase_timer;
  }
}

}  // namespace fauxnic
