#pragma once

#include <cstdint>
#include <ctime>

namespace fauxnic {

// The clock that abi::FabricPage relates model time to.
inline int64_t MonotonicNanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

}  // namespace fauxnic
