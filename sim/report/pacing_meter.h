#pragma once

#include <cstdint>
#include <optional>

#include "core/observer.h"
#include "sim/report/histogram.h"
#include "sim/report/latency_histogram.h"

namespace fauxnic {

// How the packets of all flows were spaced. Times are in picoseconds.
struct Spacing {
  Histogram gaps;
  Histogram train_bytes;
  Histogram lateness;
};

// Watches when one queue pair's packets leave the port, and how that compares with their rate.
class PacingMeter {
 public:
  void OnDeparture(Time now, const event::PacketSent& event, Spacing& all);
  // Ends the train that is running.
  void Close(Spacing& all);

  bool was_paced() const { return lateness_.count() > 0; }
  // Its rate over what it was allowed, less 1, while it had packets waiting.
  std::optional<double> RateError() const;
  const LatencyHistogram& lateness() const { return lateness_; }
  // The most that it was ahead of its rate: the shallowest token bucket that it would pass.
  uint64_t largest_burst() const;

 private:
  void KeepPace(Time now, uint32_t size, const event::Pacing& pacing);

  Time latest_start_{};
  Time train_ends_at_{};
  uint64_t train_bytes_ = 0;
  uint32_t latest_size_ = 0;
  Rate latest_rate_;  // Zero if the latest packet had none.

  Time allowed_{};  // What its gaps should have come to,
  Time taken_{};    // and what they did.
  double bytes_ahead_ = 0;
  double most_ahead_ = 0;
  LatencyHistogram lateness_;
};

}  // namespace fauxnic
