#pragma once

#include <cstdint>

#include "core/units.h"

namespace fauxnic {

// Relates model time to the programs' world. Instants named `_ns` are on CLOCK_MONOTONIC.
class ClockPolicy {
 public:
  virtual ~ClockPolicy() = default;

  // How far the model may run, given its next event. It never goes back.
  virtual Time Horizon(int64_t now_ns, Time next_event) = 0;

  // The instant that model time 0 corresponds to at present.
  virtual int64_t origin_ns() const = 0;
};

// Model time follows the wall clock, and is never ahead of it.
//
// When the machine is too slow, the lost time is written off, not made up. So a stall can't run
// through a series of retries at once, and a timeout never fires because the machine was slow.
class RealClock final : public ClockPolicy {
 public:
  // The most that the model may run faster than the wall clock to catch up.
  static constexpr Time kSlack = 20us;

  explicit RealClock(int64_t start_ns) : origin_ns_(start_ns) {}

  Time Horizon(int64_t now_ns, Time next_event) override {
    const Time arrears = Elapsed(now_ns) - next_event;
    if (arrears > kSlack) origin_ns_ += (arrears - kSlack) / 1ns;
    return Elapsed(now_ns);
  }

  int64_t origin_ns() const override { return origin_ns_; }

 private:
  Time Elapsed(int64_t now_ns) const { return (now_ns - origin_ns_) * 1ns; }

  int64_t origin_ns_;
};

}  // namespace fauxnic
