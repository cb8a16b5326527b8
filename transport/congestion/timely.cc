#include "transport/congestion/timely.h"

namespace fauxnic {

void Timely::Settings::Declare(Parameters& parameters) {
  parameters.Number("alpha", alpha, 0, 1);
  parameters.Number("beta", beta, 0, 1);
  parameters.Duration("low_rtt", low_rtt, 0s, kLongestSetting);
  parameters.Duration("high_rtt", high_rtt, 1ns, kLongestSetting);
  parameters.Duration("least_rtt", least_rtt, 1ns, kLongestSetting);
  parameters.Count("hyper_after", hyper_after, 0, 1'000'000);
  parameters.Bandwidth("additive_step", additive_step, kSlowestSetting, kFastestLink);
  parameters.Bandwidth("hyper_step", hyper_step, kSlowestSetting, kFastestLink);
  parameters.Bandwidth("lowest_rate", lowest_rate, kSlowestSetting, kFastestLink);
  parameters.Require("low_rtt", "can't be above high_rtt", [this] { return low_rtt <= high_rtt; });
}

void Timely::OnAck(Time /*now*/, const AckSample& sample) {
  if (!sample.round_trip || sample.acknowledged <= round_ends_after_) return;
  round_ends_after_ = sample.next_to_send;
  if (previous_rtt_) Adjust(*sample.round_trip, *previous_rtt_);
  previous_rtt_ = sample.round_trip;
}

void Timely::Adjust(Time rtt, Time previous_rtt) {
  rtt_change_ =
      ((1 - settings_.alpha) * rtt_change_) + (settings_.alpha * InSeconds(rtt - previous_rtt));
  double excess = 0;
  if (rtt > settings_.high_rtt) {
    excess = 1 - (InSeconds(settings_.high_rtt) / InSeconds(rtt));
  } else if (rtt >= settings_.low_rtt) {
    excess = rtt_change_ / InSeconds(settings_.least_rtt);
  }

  if (excess > 0) {
    rate_.Set(rate_.value() * (1 - (settings_.beta * excess)));
    increases_ = 0;
  } else {
    const bool hyper = increases_++ >= settings_.hyper_after;
    rate_.Set(rate_.value() +
              InBitsPerSecond(hyper ? settings_.hyper_step : settings_.additive_step));
  }
}

}  // namespace fauxnic
