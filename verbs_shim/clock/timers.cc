#include "verbs_shim/clock/timers.h"

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "verbs_shim/clock/kernel.h"
#include "verbs_shim/clock/page.h"
#include "verbs_shim/clock/thread_time.h"
#include "verbs_shim/clock/timeout.h"
#include "verbs_shim/clock/traps.h"
#include "verbs_shim/hook/next_symbol.h"

namespace fauxnic::clock {
namespace {

constexpr TimerId kAlarm = {TimerId::kAlarm};
// TFD_IOC_SET_TICKS, whose header clashes with libc's.
constexpr unsigned long kSetTicks = _IOW('T', 0, uint64_t);

struct Timer {
  TimerId id;
  clockid_t clock = CLOCK_MONOTONIC;
  int64_t due_ns = Deadline::kNever;  // On CLOCK_MONOTONIC.
  int64_t interval_ns = 0;
  uint64_t unread = 0;  // A descriptor's expirations.
};

struct Table {
  std::array<Timer, 1024> timers;
  size_t used = 0;
  bool has_thread = false;
  std::atomic<uint32_t> changes = 0;
  std::atomic_flag locked;
};

constinit Table table;

// It blocks signals, since their handlers may want it too.
class Lock {
 public:
  Lock() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask_before_);
    while (table.locked.test_and_set()) Kernel(SYS_sched_yield);
  }
  ~Lock() {
    table.locked.clear();
    pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  sigset_t mask_before_{};
};

Timer* Find(TimerId id) {
  const auto used = std::span(table.timers).first(table.used);
  const auto found = std::ranges::find(used, id, &Timer::id);
  return found != used.end() ? &*found : nullptr;
}

// Each has had its effect when this returns, or time could move on before it has.
void Fire(Timer& timer) {
  const intptr_t handle = timer.id.handle;
  itimerspec real = {.it_interval = {}, .it_value = TimespecOf(1)};
  if (timer.id.kind == TimerId::kAlarm) {
    Kernel(SYS_kill, Kernel(SYS_getpid), SIGALRM);
  } else if (timer.id.kind == TimerId::kPosix) {
    const auto posix = reinterpret_cast<timer_t>(handle);
    FAUXNIC_NEXT(timer_settime)(posix, 0, &real, nullptr);
    while (FAUXNIC_NEXT(timer_gettime)(posix, &real) == 0 && real.it_value.tv_nsec != 0) {
    }
  } else if (Kernel(SYS_timerfd_gettime, handle, &real) == 0) {
    pollfd descriptor = {.fd = static_cast<int>(handle), .events = POLLIN, .revents = 0};
    timer.unread = Kernel(SYS_poll, &descriptor, 1, 0) > 0 ? timer.unread + 1 : 1;
    Kernel(SYS_ioctl, handle, kSetTicks, &timer.unread);
  } else {
    timer = {};  // It has been closed.
  }
}

// Returns when the next is due.
Deadline FireThoseDue() {
  const Lock lock;
  const int64_t now_ns = PeekAtClock(CLOCK_MONOTONIC);
  Deadline next;
  for (Timer& timer : std::span(table.timers).first(table.used)) {
    if (timer.due_ns <= now_ns) {
      timer.due_ns = timer.interval_ns > 0 ? timer.due_ns + timer.interval_ns : Deadline::kNever;
      Fire(timer);
    }
    next.shown_ns = std::min(next.shown_ns, timer.due_ns);
  }
  return next;
}

[[noreturn]] void* KeepTimers(void* /*nothing*/) {
  pthread_setname_np(pthread_self(), "fauxnic-timers");
  while (true) {
    const uint32_t changes = table.changes.load();
    const Timeout timeout(FireThoseDue());
    Kernel(SYS_futex, &table.changes, FUTEX_WAIT_BITSET_PRIVATE, changes, timeout.time(), 0,
           FUTEX_BITSET_MATCH_ANY);
  }
}

// Under the lock, so that the thread is born with signals blocked.
void NoteChange() {
  pthread_t thread{};
  if (!table.has_thread)
    table.has_thread = pthread_create(&thread, nullptr, KeepTimers, nullptr) == 0;
  ++table.changes;
  Kernel(SYS_futex, &table.changes, FUTEX_WAKE_PRIVATE, 1);
}

timeval RoundedUp(const timespec& span) {
  const int64_t microseconds = (NanosecondsOf(span) + 999) / 1000;
  return {.tv_sec = microseconds / 1'000'000, .tv_usec = microseconds % 1'000'000};
}

}  // namespace

bool AddTimer(TimerId id, clockid_t clock) {
  const Lock lock;
  Timer* timer = Find(id);
  if (timer == nullptr) timer = Find({});
  if (timer == nullptr && table.used < table.timers.size()) timer = &table.timers[table.used++];
  if (timer != nullptr) *timer = {.id = id, .clock = clock};
  return timer != nullptr;
}

void RemoveTimer(TimerId id) {
  const Lock lock;
  if (Timer* const timer = Find(id)) *timer = {};
}

bool ExchangeTimer(TimerId id, const itimerspec* setting, bool absolute, itimerspec* old) {
  const Lock lock;
  Timer* const timer = Find(id);
  if (timer == nullptr) return false;
  const int64_t now_ns = PeekAtClock(CLOCK_MONOTONIC);
  const int64_t left_ns =
      timer->due_ns == Deadline::kNever ? 0 : std::max<int64_t>(1, timer->due_ns - now_ns);
  const itimerspec before = {TimespecOf(timer->interval_ns), TimespecOf(left_ns)};
  if (setting != nullptr) {
    const timespec& value = setting->it_value;
    const bool arms = value.tv_sec != 0 || value.tv_nsec != 0;
    const timespec span = absolute ? Deadline::At(timer->clock, value).Left() : value;
    timer->due_ns = arms ? Deadline::After(span).shown_ns : Deadline::kNever;
    timer->interval_ns = NanosecondsOf(Deadline::After(setting->it_interval).Left());
    if (arms || table.has_thread) NoteChange();
  }
  if (old != nullptr) *old = before;
  return true;
}

void ForgetTimers() {
  table.used = 0;
  table.has_thread = false;
  table.locked.clear();
  AddTimer(kAlarm, CLOCK_MONOTONIC);
}

void MakeAlarmReal() {
  const itimerspec disarmed{};
  itimerspec left{};
  if (!ExchangeTimer(kAlarm, &disarmed, false, &left)) return;
  const itimerval real = {RoundedUp(left.it_interval), RoundedUp(left.it_value)};
  Kernel(SYS_setitimer, ITIMER_REAL, &real);
}

void MakeAlarmVirtual() {
  const itimerval disarmed{};
  itimerval real{};
  Kernel(SYS_setitimer, ITIMER_REAL, &disarmed, &real);
  itimerspec left{};
  TIMEVAL_TO_TIMESPEC(&real.it_interval, &left.it_interval);
  TIMEVAL_TO_TIMESPEC(&real.it_value, &left.it_value);
  // One that was set under an earlier fabric goes on.
  if (!ExchangeTimer(kAlarm, nullptr, false, nullptr)) AddTimer(kAlarm, CLOCK_MONOTONIC);
  if (timerisset(&real.it_value)) ExchangeTimer(kAlarm, &left, false, nullptr);
}

}  // namespace fauxnic::clock
