// Sleeps, and waits for locks and signals.

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <threads.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdarg>

#include "verbs_shim/clock/kernel.h"
#include "verbs_shim/clock/page.h"
#include "verbs_shim/clock/thread_time.h"
#include "verbs_shim/clock/timeout.h"
#include "verbs_shim/clock/traps.h"
#include "verbs_shim/hook/next_symbol.h"

namespace fauxnic::clock {
namespace {

// `call` takes a clock and a time, and returns an errno value.
int WaitOn(clockid_t id, const timespec* time, auto call) {
  if (!IsVirtual(id) || !IsValid(time)) return call(id, time);
  for (const Timeout timeout(Deadline::At(id, *time));;) {
    const int error = call(CLOCK_MONOTONIC, timeout.time());
    if (error != EINTR || !timeout.TakeSummons()) return error;
  }
}

int AsResult(int error) {
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

// glibc has no call that tells, but has kept it in this bit since 2.25.
clockid_t ClockOf(const pthread_cond_t& condition) {
  return (condition.__data.__wrefs & 2) != 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
}

using Arguments = std::array<long, 6>;

// A registration cache may have hooked libc's. An allocator may call ours before that is found.
constinit decltype(&syscall) real_syscall = nullptr;
__attribute__((constructor)) void ResolveEarly() { real_syscall = FAUXNIC_NEXT(syscall); }

long SystemCall(long number, const Arguments& with) {
  const auto [a, b, c, d, e, f] = with;
  if (real_syscall != nullptr) return real_syscall(number, a, b, c, d, e, f);
  return WithErrno(Kernel(number, a, b, c, d, e, f));
}

// Abseil, libstdc++ and Rust wait in this way.
long Futex(Arguments with) {
  const long operation = with[1] & FUTEX_CMD_MASK;
  const auto* const time = reinterpret_cast<const timespec*>(with[3]);
  if ((operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET) || !IsValid(time)) {
    return SystemCall(SYS_futex, with);
  }
  const bool relative = operation == FUTEX_WAIT;
  const clockid_t id = (with[1] & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  with[1] = FUTEX_WAIT_BITSET | (with[1] & FUTEX_PRIVATE_FLAG);
  if (relative) with[5] = FUTEX_BITSET_MATCH_ANY;
  return WaitUntil(relative ? Deadline::After(*time) : Deadline::At(id, *time),
                   [&](const Timeout& timeout) {
                     with[3] = reinterpret_cast<long>(timeout.time());
                     const long result = SystemCall(SYS_futex, with);
                     if (result < 0 && errno == EINVAL && timeout.expired()) errno = ETIMEDOUT;
                     return result;
                   });
}

}  // namespace
}  // namespace fauxnic::clock

// The names and signatures below are libc's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
using namespace fauxnic::clock;
#pragma GCC visibility push(default)
extern "C" {

int clock_nanosleep(clockid_t id, int flags, const timespec* time, timespec* left) {
  if (!IsVirtual(id) || !IsValid(time)) return FAUXNIC_NEXT(clock_nanosleep)(id, flags, time, left);
  const bool absolute = (flags & TIMER_ABSTIME) != 0;
  // Even a sleep of no length takes time, so that a loop around one ends.
  const timespec span = time->tv_sec == 0 && time->tv_nsec == 0 ? timespec{0, 1000} : *time;
  const Deadline deadline = absolute ? Deadline::At(id, *time) : Deadline::After(span);
  const Timeout timeout(deadline);
  int error = 0;
  do {
    error = FAUXNIC_NEXT(clock_nanosleep)(CLOCK_MONOTONIC, TIMER_ABSTIME, timeout.time(), nullptr);
  } while (error == EINTR && timeout.TakeSummons());
  if (error == 0 || timeout.expired()) return 0;
  if (!absolute && left != nullptr) *left = deadline.Left();
  return error;
}

int nanosleep(const timespec* span, timespec* left) {
  return AsResult(clock_nanosleep(CLOCK_MONOTONIC, 0, span, left));
}

int usleep(useconds_t microseconds) {
  const timespec span = fauxnic::TimespecOf(int64_t{microseconds} * 1000);
  return nanosleep(&span, nullptr);
}

unsigned sleep(unsigned seconds) {
  timespec span = {seconds, 0};
  return nanosleep(&span, &span) == 0 ? 0 : span.tv_sec;
}

int thrd_sleep(const timespec* span, timespec* left) {
  const int error = clock_nanosleep(CLOCK_MONOTONIC, 0, span, left);
  return error == 0 ? 0 : (error == EINTR ? -1 : -2);
}

int sched_yield() noexcept {
  if (ThreadTime* const thread = ThreadTime::OfCaller()) thread->FindNothing(thread);
  return static_cast<int>(Kernel(SYS_sched_yield));
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t id,
                           const timespec* time) {
  return WaitOn(id, time, [&](clockid_t real, const timespec* until) {
    return FAUXNIC_NEXT(pthread_cond_clockwait)(condition, mutex, real, until);
  });
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* time) {
  return pthread_cond_clockwait(condition, mutex, ClockOf(*condition), time);
}

int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* time) {
  const int error =
      pthread_cond_clockwait(reinterpret_cast<pthread_cond_t*>(condition),
                             reinterpret_cast<pthread_mutex_t*>(mutex), CLOCK_REALTIME, time);
  return error == 0 ? thrd_success : (error == ETIMEDOUT ? thrd_timedout : thrd_error);
}

// Each lock has a call that takes a clock, and one that is on CLOCK_REALTIME.
// NOLINTBEGIN(bugprone-macro-parentheses): `Lock` is a type.
#define FAUXNIC_TIMED_LOCK(with_clock, without, Lock)                       \
  int with_clock(Lock* lock, clockid_t id, const timespec* time) noexcept { \
    return WaitOn(id, time, [&](clockid_t real, const timespec* until) {    \
      return FAUXNIC_NEXT(with_clock)(lock, real, until);                   \
    });                                                                     \
  }                                                                         \
  int without(Lock* lock, const timespec* time) noexcept {                  \
    return with_clock(lock, CLOCK_REALTIME, time);                          \
  }
// NOLINTEND(bugprone-macro-parentheses)
FAUXNIC_TIMED_LOCK(pthread_mutex_clocklock, pthread_mutex_timedlock, pthread_mutex_t)
FAUXNIC_TIMED_LOCK(pthread_rwlock_clockrdlock, pthread_rwlock_timedrdlock, pthread_rwlock_t)
FAUXNIC_TIMED_LOCK(pthread_rwlock_clockwrlock, pthread_rwlock_timedwrlock, pthread_rwlock_t)

int pthread_clockjoin_np(pthread_t thread, void** result, clockid_t id, const timespec* time) {
  return WaitOn(id, time, [&](clockid_t real, const timespec* until) {
    return FAUXNIC_NEXT(pthread_clockjoin_np)(thread, result, real, until);
  });
}

int pthread_timedjoin_np(pthread_t thread, void** result, const timespec* time) {
  return pthread_clockjoin_np(thread, result, CLOCK_REALTIME, time);
}

int sem_clockwait(sem_t* semaphore, clockid_t id, const timespec* time) {
  return AsResult(WaitOn(id, time, [&](clockid_t real, const timespec* until) {
    return FAUXNIC_NEXT(sem_clockwait)(semaphore, real, until) == 0 ? 0 : errno;
  }));
}

int sem_timedwait(sem_t* semaphore, const timespec* time) {
  return sem_clockwait(semaphore, CLOCK_REALTIME, time);
}

int sigtimedwait(const sigset_t* set, siginfo_t* cause, const timespec* span) {
  if (Page() == nullptr || (span != nullptr && !IsValid(span))) {
    return FAUXNIC_NEXT(sigtimedwait)(set, cause, span);
  }
  const sigset_t wanted = WithoutOurSignals(*set);
  return WaitUntil(span != nullptr ? Deadline::After(*span) : Deadline(),
                   [&](const Timeout& timeout) {
                     return FAUXNIC_NEXT(sigtimedwait)(&wanted, cause, timeout.span());
                   });
}

int sigwaitinfo(const sigset_t* set, siginfo_t* cause) { return sigtimedwait(set, cause, nullptr); }

long syscall(long number, ...) noexcept {
  va_list list;
  va_start(list, number);
  Arguments with{};
  for (long& argument : with) argument = va_arg(list, long);
  va_end(list);
  if (number == SYS_futex && Page() != nullptr) return Futex(with);
  if (number != SYS_execve && number != SYS_execveat) return SystemCall(number, with);
  const UntrappedCounter untrapped;
  return SystemCall(number, with);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
