#pragma once

#include <cerrno>
#include <cstdint>
#include <ctime>
#include <optional>
#include <utility>

#include "verbs_shim/channel/monotonic_clock.h"

namespace fauxnic::clock {

class ThreadTime;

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
// so a call that libc restarts ends too. If the clock ends first, the rest of the wait is real.
class Timeout {
 public:
  explicit Timeout(Deadline deadline);
  ~Timeout();
  Timeout(const Timeout&) = delete;
  Timeout& operator=(const Timeout&) = delete;

  const timespec* span() const { return &innermost_.span; }
  // On CLOCK_MONOTONIC. Once expired it is negative, since for any other the kernel may sleep a
  // moment, which the fabric would take for a wait. libc then reports a timeout, the kernel EINVAL.
  const timespec* time() const { return &innermost_.time; }
  bool expired() const { return innermost_.time.tv_sec < 0; }
  // Whether a summons is what interrupted the call, which must then be made again.
  bool TakeSummons() const { return std::exchange(innermost_.summoned, false); }

  static void AnswerSummons(const ThreadTime& thread);

 private:
  struct State {
    Deadline deadline;
    timespec span;
    timespec time;
    bool summoned;
  };

  static void WaitFor(const timespec& real_span);

  // A signal's handler may wait in the middle of another wait.
  static constinit thread_local State innermost_;  // NOLINT(readability-identifier-naming)
  State outer_;
  std::optional<int64_t> outer_due_ps_;
};

// For a call that fails with -1 and errno.
auto WaitUntil(Deadline deadline, auto call) {
  for (const Timeout timeout(deadline);;) {
    const auto result = call(timeout);
    if (result >= 0 || errno != EINTR || !timeout.TakeSummons()) return result;
  }
}

}  // namespace fauxnic::clock
