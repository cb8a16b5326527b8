#pragma once

#include <sys/timerfd.h>

#include <cstdint>

#include "verbs_shim/channel/monotonic_clock.h"
#include "verbs_shim/channel/unique_fd.h"
#include "verbs_shim/driver/reactor.h"

namespace fauxnic {

// Ends a reactor's wait at an instant of CLOCK_MONOTONIC.
class RealAlarm {
 public:
  explicit RealAlarm(driver::Reactor& reactor)
      : timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)),
        watch_(reactor, timer_.get(), EPOLLIN | EPOLLET, nullptr) {}

  // An alarm that is too early costs one needless wake, and setting one costs a system call.
  void SetNoLaterThan(int64_t at_ns, int64_t now_ns = MonotonicNanoseconds()) {
    const bool pending = at_ns_ > now_ns;
    if (at_ns == INT64_MAX || (pending && at_ns_ <= at_ns)) return;
    at_ns_ = at_ns;
    const itimerspec when = {.it_interval = {}, .it_value = TimespecOf(at_ns)};
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
  }

 private:
  UniqueFd timer_;
  driver::Reactor::Watch watch_;
  int64_t at_ns_ = 0;
};

}  // namespace fauxnic
