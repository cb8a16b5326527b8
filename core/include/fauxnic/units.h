#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace fauxnic {

// A span of model time, or an instant counted from the start of the run. It reaches 106 days.
using Time = std::chrono::duration<int64_t, std::pico>;
using std::chrono_literals::operator""ns;
using std::chrono_literals::operator""us;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

inline constexpr Time kNever = Time::max();

constexpr double InNanoseconds(Time time) {
  return std::chrono::duration<double, std::nano>(time).count();
}

class Rate {
 public:
  constexpr Rate() = default;
  static constexpr Rate BitsPerSecond(uint64_t bits) { return Rate(bits); }
  static constexpr Rate Gbps(uint64_t gigabits) { return Rate(gigabits * 1'000'000'000); }

  constexpr uint64_t bits_per_second() const { return bits_per_second_; }

  // Rounded up, so that a sender never beats its rate. Exact for up to 2 MiB.
  constexpr Time TimeFor(uint32_t bytes) const {
    const uint64_t bit_picoseconds = uint64_t{bytes} * 8 * std::pico::den;
    return Time((bit_picoseconds + bits_per_second_ - 1) / bits_per_second_);
  }

  constexpr auto operator<=>(const Rate&) const = default;

 private:
  explicit constexpr Rate(uint64_t bits_per_second) : bits_per_second_(bits_per_second) {}

  uint64_t bits_per_second_ = 0;
};

}  // namespace fauxnic
