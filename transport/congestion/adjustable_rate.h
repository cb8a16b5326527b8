#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>

#include "core/units.h"

// The algorithms reckon in floating point, as their papers do.
namespace fauxnic {

// Bounds for their settings.
inline constexpr Rate kSlowestSetting = Rate::BitsPerSecond(1'000);
inline constexpr Time kLongestSetting = 10s;

constexpr double InSeconds(Time time) { return std::chrono::duration<double>(time).count(); }
constexpr double InBitsPerSecond(Rate rate) { return static_cast<double>(rate.bits_per_second()); }

// A rate in bits per second, which stays between a floor and the port's rate.
class AdjustableRate {
 public:
  // It starts at the port's rate.
  AdjustableRate(Rate lowest, Rate port_rate)
      : lowest_(InBitsPerSecond(std::min(lowest, port_rate))),
        highest_(InBitsPerSecond(port_rate)),
        value_(highest_) {}

  void Set(double bits_per_second) { value_ = std::clamp(bits_per_second, lowest_, highest_); }

  double value() const { return value_; }
  Rate rate() const { return Rate::BitsPerSecond(std::llround(value_)); }
  bool at_port_rate() const { return value_ > highest_ - 0.5; }

 private:
  double lowest_;
  double highest_;
  double value_;
};

}  // namespace fauxnic
