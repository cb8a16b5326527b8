#include "transport/congestion/hpcc.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fauxnic {
namespace {

constexpr uint32_t kRoomForHeaders = 160;  // With telemetry.

}  // namespace

void Hpcc::Settings::Declare(Parameters& parameters) {
  parameters.Number("eta", eta, 0.01, 2);
  parameters.Count("max_stage", max_stage, 0, 1'000);
  parameters.Count("ignored_packets", ignored_packets, 0, 1'000'000);
  parameters.Bandwidth("additive_step", additive_step, kSlowestSetting, kFastestLink);
  parameters.Bandwidth("lowest_rate", lowest_rate, kSlowestSetting, kFastestLink);
}

Hpcc::Hpcc(const Settings& settings, const Context& context)
    : settings_(settings),
      base_round_trip_(InSeconds(context.base_round_trip)),
      ignored_bytes_(settings.ignored_packets * (context.mtu + kRoomForHeaders)),
      rate_(settings.lowest_rate, context.port_rate),
      reference_(rate_.value()) {}

Allowance Hpcc::allowance() const {
  return {.rate = rate_.rate(), .window_bytes = std::llround(rate_.value() * base_round_trip_ / 8)};
}

void Hpcc::OnAck(Time /*now*/, const AckSample& sample) {
  if (sample.telemetry.empty()) return;
  if (latest_.empty()) round_ends_after_ = sample.next_to_send;
  if (!MeasureUtilisation(sample.telemetry)) return;

  const bool scales = utilisation_ >= settings_.eta || stage_ >= settings_.max_stage;
  rate_.Set((scales ? reference_ * settings_.eta / utilisation_ : reference_) +
            InBitsPerSecond(settings_.additive_step));
  if (sample.acknowledged <= round_ends_after_) return;
  round_ends_after_ = sample.next_to_send;
  reference_ = rate_.value();
  stage_ = scales ? 0 : stage_ + 1;
}

// Returns false if no port has reported before, and earlier.
bool Hpcc::MeasureUtilisation(std::span<const HopReport> hops) {
  double busiest = 0;
  double its_span = 0;
  for (const HopReport& hop : hops) {
    // Packets that are sprayed pass different ports, and overtake each other.
    const auto latest = std::ranges::find(latest_, hop.port, &HopReport::port);
    if (latest == latest_.end()) {
      latest_.push_back(hop);
      continue;
    }
    if (hop.time <= latest->time) continue;
    const HopReport before = std::exchange(*latest, hop);
    const double span = InSeconds(hop.time - before.time);
    const double sent = hop.bytes_sent - before.bytes_sent;
    const uint64_t standing = std::min(hop.queue_bytes, before.queue_bytes);
    const auto queued = static_cast<double>(standing - std::min(standing, ignored_bytes_));
    const double load =
        ((sent / span) + (queued / base_round_trip_)) * 8 / InBitsPerSecond(hop.link_rate);
    if (load <= busiest) continue;
    busiest = load;
    its_span = span;
  }
  const double weight = std::min(1.0, its_span / base_round_trip_);
  utilisation_ = ((1 - weight) * utilisation_) + (weight * busiest);
  return its_span > 0;
}

}  // namespace fauxnic
