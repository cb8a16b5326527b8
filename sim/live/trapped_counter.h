#pragma once

#include <cstdint>

namespace fauxnic {

// Makes `rdtsc` trap in this thread, as it does in programs on the virtual clock. A switch between
// a thread that traps and one that doesn't writes a control register, which in a virtual machine
// makes it four times as slow. libc's clocks still work, but slowly.
class TrappedCounter {
 public:
  TrappedCounter();
  ~TrappedCounter();
  TrappedCounter(const TrappedCounter&) = delete;
  TrappedCounter& operator=(const TrappedCounter&) = delete;
};

// CLOCK_MONOTONIC, read without `rdtsc`.
int64_t NanosecondsFromKernel();

}  // namespace fauxnic
