#include "transport/congestion/dcqcn.h"

#include <algorithm>
#include <cmath>

namespace fauxnic {

void Dcqcn::Settings::Declare(Parameters& parameters) {
  parameters.Number("gain", gain, 0, 1);
  parameters.Duration("notice_interval", notice_interval, 0s, kLongestSetting);
  parameters.Duration("alpha_timer", alpha_timer, 1us, kLongestSetting);
  parameters.Duration("increase_timer", increase_timer, 1us, kLongestSetting);
  parameters.Size("byte_counter", byte_counter, 1'000, uint64_t{1} << 40);
  parameters.Count("fast_recovery_steps", fast_recovery_steps, 0, 1'000);
  parameters.Bandwidth("additive_step", additive_step, kSlowestSetting, kFastestLink);
  parameters.Bandwidth("hyper_step", hyper_step, kSlowestSetting, kFastestLink);
  parameters.Bandwidth("lowest_rate", lowest_rate, kSlowestSetting, kFastestLink);
}

void Dcqcn::OnSent(Time now, uint32_t wire_bytes) {
  if (noticed_at_ == kNever) return;
  RunIncreaseTimer(now);
  for (bytes_ += wire_bytes; bytes_ >= settings_.byte_counter; bytes_ -= settings_.byte_counter) {
    ++byte_steps_;
    Increase();
  }
}

void Dcqcn::OnCongestionNotice(Time now) {
  if (noticed_at_ != kNever) {
    RunIncreaseTimer(now);
    alpha_ *= std::pow(1 - settings_.gain, (now - noticed_at_) / settings_.alpha_timer);
  }
  target_ = current_;
  current_.Set(current_.value() * (1 - (alpha_ / 2)));
  alpha_ = ((1 - settings_.gain) * alpha_) + settings_.gain;
  noticed_at_ = now;
  timer_steps_ = byte_steps_ = bytes_ = 0;
}

void Dcqcn::RunIncreaseTimer(Time now) {
  const auto due = static_cast<uint64_t>((now - noticed_at_) / settings_.increase_timer);
  while (timer_steps_ < due && !current_.at_port_rate()) {
    ++timer_steps_;
    Increase();
  }
}

void Dcqcn::Increase() {
  const auto [fewer, more] = std::minmax(timer_steps_, byte_steps_);
  const uint64_t threshold = settings_.fast_recovery_steps;
  if (fewer > threshold) {
    target_.Set(target_.value() +
                (static_cast<double>(fewer - threshold) * InBitsPerSecond(settings_.hyper_step)));
  } else if (more > threshold) {
    target_.Set(target_.value() + InBitsPerSecond(settings_.additive_step));
  }
  current_.Set((current_.value() + target_.value()) / 2);
}

}  // namespace fauxnic
