// Reading the clocks, and timers.

#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>

#include "verbs_shim/clock/kernel.h"
#include "verbs_shim/clock/page.h"
#include "verbs_shim/clock/thread_time.h"
#include "verbs_shim/clock/timeout.h"
#include "verbs_shim/clock/timers.h"
#include "verbs_shim/hook/next_symbol.h"

namespace fauxnic::clock {
namespace {

int Fail(int error) {
  errno = error;
  return -1;
}

TimerId IdOf(timer_t timer) { return {TimerId::kPosix, reinterpret_cast<intptr_t>(timer)}; }
TimerId IdOf(int fd) { return {TimerId::kDescriptor, fd}; }

bool IsValid(const itimerspec* setting) {
  return setting != nullptr && clock::IsValid(&setting->it_value) &&
         clock::IsValid(&setting->it_interval);
}

timeval TimevalOf(const timespec& span) {
  // A timer that is armed never shows 0.
  return {span.tv_sec, span.tv_sec == 0 && span.tv_nsec > 0 ? std::max(1L, span.tv_nsec / 1000)
                                                            : span.tv_nsec / 1000};
}

bool ExchangeAlarm(const itimerval* setting, itimerval* old) {
  itimerspec wanted{};
  itimerspec before{};
  if (setting != nullptr) {
    TIMEVAL_TO_TIMESPEC(&setting->it_interval, &wanted.it_interval);
    TIMEVAL_TO_TIMESPEC(&setting->it_value, &wanted.it_value);
  }
  if (!IsValid(&wanted) ||
      !ExchangeTimer({TimerId::kAlarm}, setting != nullptr ? &wanted : nullptr, false, &before)) {
    return false;
  }
  if (old != nullptr) *old = {TimevalOf(before.it_interval), TimevalOf(before.it_value)};
  return true;
}

}  // namespace
}  // namespace fauxnic::clock

// The names and signatures below are libc's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
using namespace fauxnic::clock;
#pragma GCC visibility push(default)
extern "C" {

// The other clocks are asked for raw: an allocator may want one while dlsym allocates.
int clock_gettime(clockid_t id, timespec* time) noexcept {
  if (IsVirtual(id)) {
    *time = fauxnic::TimespecOf(ReadClock(id));
    return 0;
  }
  const long result = Kernel(SYS_clock_gettime, id, time);
  return result < 0 ? Fail(static_cast<int>(-result)) : 0;
}

int gettimeofday(timeval* time, void* zone) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  // libc declares that it is never null, yet allows it. The compiler mustn't drop the test.
  if (timeval* const volatile result = time) TIMESPEC_TO_TIMEVAL(result, &now);
  if (zone != nullptr) *static_cast<struct timezone*>(zone) = {};
  return 0;
}

time_t time(time_t* copy) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (copy != nullptr) *copy = now.tv_sec;
  return now.tv_sec;
}

int timespec_get(timespec* time, int base) noexcept {
  return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

int setitimer(int which, const itimerval* setting, itimerval* old) noexcept {
  if (which == ITIMER_REAL && setting != nullptr && ExchangeAlarm(setting, old)) return 0;
  return FAUXNIC_NEXT(setitimer)(which, setting, old);
}

int getitimer(int which, itimerval* old) noexcept {
  if (which == ITIMER_REAL && ExchangeAlarm(nullptr, old)) return 0;
  return FAUXNIC_NEXT(getitimer)(which, old);
}

unsigned alarm(unsigned seconds) noexcept {
  const itimerval setting = {.it_interval = {}, .it_value = {seconds, 0}};
  itimerval old{};
  setitimer(ITIMER_REAL, &setting, &old);
  const timeval& left = old.it_value;
  const bool rounds_up = left.tv_usec >= 500'000 || (left.tv_sec == 0 && left.tv_usec > 0);
  return left.tv_sec + (rounds_up ? 1 : 0);
}

useconds_t ualarm(useconds_t value, useconds_t interval) noexcept {
  const itimerval setting = {.it_interval = {0, interval}, .it_value = {0, value}};
  itimerval old{};
  if (setitimer(ITIMER_REAL, &setting, &old) != 0) return -1;
  return (old.it_value.tv_sec * 1'000'000) + old.it_value.tv_usec;
}

int timer_create(clockid_t id, sigevent* event, timer_t* timer) noexcept {
  const int result = FAUXNIC_NEXT(timer_create)(id, event, timer);
  if (result != 0 || !IsVirtual(id) || AddTimer(IdOf(*timer), id)) return result;
  FAUXNIC_NEXT(timer_delete)(*timer);
  return Fail(EAGAIN);
}

int timer_delete(timer_t timer) noexcept {
  RemoveTimer(IdOf(timer));
  return FAUXNIC_NEXT(timer_delete)(timer);
}

int timer_settime(timer_t timer, int flags, const itimerspec* setting, itimerspec* old) noexcept {
  if (IsValid(setting) && ExchangeTimer(IdOf(timer), setting, (flags & TIMER_ABSTIME) != 0, old)) {
    return 0;
  }
  return FAUXNIC_NEXT(timer_settime)(timer, flags, setting, old);
}

int timer_gettime(timer_t timer, itimerspec* left) noexcept {
  if (ExchangeTimer(IdOf(timer), nullptr, false, left)) return 0;
  return FAUXNIC_NEXT(timer_gettime)(timer, left);
}

int timerfd_create(clockid_t id, int flags) noexcept {
  const int fd = FAUXNIC_NEXT(timerfd_create)(id, flags);
  if (fd < 0 || !IsVirtual(id) || AddTimer(IdOf(fd), id)) return fd;
  close(fd);
  return Fail(ENOMEM);
}

// Disarming the real one checks the descriptor, and drops the expirations that are unread.
int timerfd_settime(int fd, int flags, const itimerspec* setting, itimerspec* old) noexcept {
  if (!IsValid(setting) || !ExchangeTimer(IdOf(fd), nullptr, false, nullptr)) {
    return FAUXNIC_NEXT(timerfd_settime)(fd, flags, setting, old);
  }
  const itimerspec disarmed{};
  if (FAUXNIC_NEXT(timerfd_settime)(fd, flags, &disarmed, nullptr) != 0) return -1;
  ExchangeTimer(IdOf(fd), setting, (flags & TFD_TIMER_ABSTIME) != 0, old);
  return 0;
}

int timerfd_gettime(int fd, itimerspec* left) noexcept {
  const int result = FAUXNIC_NEXT(timerfd_gettime)(fd, left);
  if (result == 0) ExchangeTimer(IdOf(fd), nullptr, false, left);
  return result;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
