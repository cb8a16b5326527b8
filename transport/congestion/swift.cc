#include "transport/congestion/swift.h"

#include <algorithm>
#include <cmath>

#include "transport/congestion/adjustable_rate.h"

namespace fauxnic {

void Swift::Settings::Declare(Parameters& parameters) {
  parameters.Duration("base_delay", base_delay, 0s, kLongestSetting);
  parameters.Duration("hop_delay", hop_delay, 0s, kLongestSetting);
  parameters.Duration("scaling_range", scaling_range, 0s, kLongestSetting);
  parameters.Number("scaling_least_window", scaling_least_window, 1e-4, 1e6);
  parameters.Number("scaling_most_window", scaling_most_window, 1e-4, 1e6);
  parameters.Number("additive_step", additive_step, 0, 1e3);
  parameters.Number("beta", beta, 0, 1);
  parameters.Number("largest_cut", largest_cut, 0, 1);
  parameters.Number("least_window", least_window, 1e-4, 1);
  parameters.Number("most_window_bdps", most_window_bdps, 1, 1e3);
  parameters.Count("timeouts_to_reset", timeouts_to_reset, 1, 1'000);
  parameters.Require("scaling_least_window", "must be below scaling_most_window",
                     [this] { return scaling_least_window < scaling_most_window; });
}

// It starts at the port's rate, as the others do.
Swift::Swift(const Settings& settings, const Context& context)
    : settings_(settings),
      context_(context),
      window_(std::max(1.0, InBitsPerSecond(context.port_rate) *
                                InSeconds(context.base_round_trip) / 8 / context.mtu)),
      most_window_(window_ * settings.most_window_bdps),
      round_trip_(context.base_round_trip) {}

Allowance Swift::allowance() const {
  const double bytes = window_ * context_.mtu;
  if (window_ >= 1) return {.rate = {}, .window_bytes = std::llround(bytes)};
  return {.rate = Rate::BitsPerSecond(std::llround(bytes * 8 / InSeconds(round_trip_))),
          .window_bytes = context_.mtu};
}

// A small window means many rivals, whose queue is longer, so its target is higher.
double Swift::TargetDelay(uint32_t switches) const {
  const double at_most = 1 / std::sqrt(settings_.scaling_most_window);
  const double at_least = 1 / std::sqrt(settings_.scaling_least_window);
  const double crowding = ((1 / std::sqrt(window_)) - at_most) / (at_least - at_most);
  return InSeconds(context_.base_round_trip + settings_.base_delay +
                   (switches * settings_.hop_delay)) +
         (std::clamp(crowding, 0.0, 1.0) * InSeconds(settings_.scaling_range));
}

void Swift::OnAck(Time now, const AckSample& sample) {
  timeouts_ = 0;
  if (!sample.round_trip) return;
  round_trip_ = *sample.round_trip;
  const double delay = InSeconds(round_trip_);
  const double target = TargetDelay(sample.switches);
  if (delay < target) {
    const double step = settings_.additive_step / std::max(window_, 1.0);
    SetWindow(window_ + (step * static_cast<double>(sample.bytes) / context_.mtu));
  } else {
    CutOncePerRoundTrip(
        now, std::max(1 - (settings_.beta * (delay - target) / delay), 1 - settings_.largest_cut));
  }
}

void Swift::OnLoss(Time now, bool timed_out) {
  timeouts_ = timed_out ? timeouts_ + 1 : 0;
  if (timeouts_ >= settings_.timeouts_to_reset) {
    SetWindow(0);
    cut_at_ = now;
  } else {
    CutOncePerRoundTrip(now, 1 - settings_.largest_cut);
  }
}

void Swift::CutOncePerRoundTrip(Time now, double factor) {
  if (now - round_trip_ < cut_at_) return;
  SetWindow(window_ * factor);
  cut_at_ = now;
}

void Swift::SetWindow(double mtus) {
  window_ = std::clamp(mtus, settings_.least_window, most_window_);
}

}  // namespace fauxnic
