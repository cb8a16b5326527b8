#pragma once

#include <sched.h>

#include <algorithm>
#include <cstdint>

#include "verbs_shim/channel/monotonic_clock.h"

namespace fauxnic {

// Yields the processor, for as long as that pays.
//
// Among threads that all yield, it hands over sooner than sleeping and waking do, above all in a
// virtual machine, where an idle processor is slow to wake. But a yield to a thread that never
// yields loses a whole time slice. After that it is shunned, for twice as long each time.
class Yielder {
 public:
  // Returns false, having done nothing, if the caller had better sleep.
  bool TryYield(int64_t now_ns) {
    return TryYield(now_ns, [] {
      sched_yield();
      return MonotonicNanoseconds();
    });
  }

  // For a caller that can't use libc's calls. `yield` returns the time after it.
  bool TryYield(int64_t now_ns, auto yield) {
    if (now_ns < shunned_until_ns_) return false;
    const int64_t back_ns = yield();
    if (back_ns - now_ns < kSlowNs) return true;
    // A loss that is small beside the time since the last is noise, as from a hypervisor.
    const bool isolated =
        now_ns - shunned_until_ns_ > std::min(kTimeToEarnTrustNs, 4 * (back_ns - now_ns));
    shun_ns_ = isolated ? 0 : std::clamp(2 * shun_ns_, kShortestShunNs, kLongestShunNs);
    shunned_until_ns_ = back_ns + shun_ns_;
    return true;
  }

 private:
  static constexpr int64_t kSlowNs = 500'000;
  static constexpr int64_t kShortestShunNs = 10'000'000;
  static constexpr int64_t kLongestShunNs = 1'000'000'000;
  static constexpr int64_t kTimeToEarnTrustNs = 20'000'000;

  int64_t shunned_until_ns_ = 0;
  int64_t shun_ns_ = 0;
};

}  // namespace fauxnic
