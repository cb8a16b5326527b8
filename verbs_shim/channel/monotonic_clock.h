#pragma once

#include <cstdint>
#include <ctime>

#include "verbs_shim/channel/virtual_clock.h"

namespace fauxnic {

inline constexpr int64_t kNanosecondsInASecond = 1'000'000'000;

constexpr int64_t NanosecondsOf(const timespec& time) {
  return (time.tv_sec * kNanosecondsInASecond) + time.tv_nsec;
}

constexpr timespec TimespecOf(int64_t nanoseconds) {
  return {.tv_sec = nanoseconds / kNanosecondsInASecond,
          .tv_nsec = nanoseconds % kNanosecondsInASecond};
}

// The clock that abi::FabricPage relates model time to, or in a program on the virtual clock a
// stamp of that.
inline int64_t MonotonicNanoseconds() {
  if (channel::VirtualClock* const clock = channel::VirtualClock::Get()) return clock->Stamp();
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return NanosecondsOf(now);
}

}  // namespace fauxnic
