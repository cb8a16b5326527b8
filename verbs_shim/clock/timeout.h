#pragma once

#include <cerrno>
#include <cstdint>
#include <ctime>
#include <optional>

#include "verbs_shim/channel/monotonic_clock.h"

namespace fauxnic::clock {

inline bool IsValid(const timespec* time) {
  return time != nullptr && time->tv_sec >= 0 && time->tv_nsec >= 0 &&
         time->tv_nsec < kNanosecondsInASecond;
}

// What a virtual clock is to show.
struct Deadline {
  static constexpr int64_t kNever = INT64_MAX;

  static Deadline At(clockid_t id, const timespec& time);
  static Deadline After(const timespec& span);
  timespec Left() const;

  clockid_t id = CLOCK_MONOTONIC;
  int64_t shown_ns = kNever;
};

// Lets a real call wait until a virtual deadline. The call is given a real one that is far off.
// When the model gets there, the fabric's summons interrupts the call and moves that into the past,
// so a call that libc restarts ends too.
class Timeout {
 public:
  explicit Timeout(Deadline deadline);
  ~Timeout();
  Timeout(const Timeout&) = delete;
  Timeout& operator=(const Timeout&) = delete;

  const timespec* span() const { return &innermost_.span; }
  const timespec* time() const { return &innermost_.time; }  // On CLOCK_MONOTONIC.
  bool expired() const { return innermost_.expired; }

  static void ExpireInnermost();

 private:
  struct State {
    timespec span;
    timespec time;
    bool expired;
  };

  // A signal's handler may wait in the middle of another wait.
  static constinit thread_local State innermost_;
  State outer_;
  std::optional<int64_t> outer_due_ps_;
};

// For a call that fails with -1 and errno. Once interrupted by its timeout it is made again, to
// give its own answer to that.
auto WaitUntil(Deadline deadline, auto call) {
  const Timeout timeout(deadline);
  const auto result = call(timeout);
  return result < 0 && errno == EINTR && timeout.expired() ? call(timeout) : result;
}

}  // namespace fauxnic::clock
