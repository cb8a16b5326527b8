#pragma once

#include <cstdint>
#include <ctime>

#include "verbs_shim/channel/monotonic_clock.h"
#include "verbs_shim/hook/system_call.h"

namespace fauxnic::clock {

using fauxnic::Kernel;  // For the interposers, which are global and use this namespace.

inline int64_t RealNanoseconds(clockid_t id = CLOCK_MONOTONIC) {
  timespec now{};
  Kernel(SYS_clock_gettime, id, &now);
  return NanosecondsOf(now);
}

}  // namespace fauxnic::clock
