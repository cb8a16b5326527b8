#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "core/units.h"

namespace fauxnic::datagram {

// How long to wait for an answer, as RFC 6298 has it.
class RoundTripEstimate {
 public:
  explicit RoundTripEstimate(Time least) : least_(least) {}

  Time timeout() const { return std::max(least_, mean_ + (4 * deviation_)) * (1 << backoff_); }

  void Add(Time sample) {
    const bool first = mean_ == Time::zero();
    deviation_ = first ? sample / 2 : ((3 * deviation_) + std::chrono::abs(sample - mean_)) / 4;
    mean_ = first ? sample : ((7 * mean_) + sample) / 8;
    backoff_ = 0;
  }

  // It stops doubling, so that a link that comes back is soon used again.
  void BackOff() { backoff_ = std::min(backoff_ + 1, kMostDoublings); }

 private:
  static constexpr int kMostDoublings = 6;

  Time least_;
  Time mean_{};
  Time deviation_{};
  int backoff_ = 0;
};

}  // namespace fauxnic::datagram
