#pragma once

#include <cstdint>
#include <ctime>

// Timers on the virtual clock. The kernel's own stay disarmed, until a thread that the first of
// them starts makes them expire. Signal handlers may use these, once that thread is there.
namespace fauxnic::clock {

struct TimerId {
  enum Kind : uint8_t { kNone, kAlarm, kPosix, kDescriptor };

  bool operator==(const TimerId&) const = default;

  Kind kind = kNone;
  intptr_t handle = 0;
};

// A timer that is there already is replaced. Returns false if there are too many.
bool AddTimer(TimerId id, clockid_t clock);
void RemoveTimer(TimerId id);

// As timer_settime, but `setting` may be null. Returns false for a timer that wasn't added.
bool ExchangeTimer(TimerId id, const itimerspec* setting, bool absolute, itimerspec* old);

// In the child of a fork.
void ForgetTimers();

// ITIMER_REAL outlasts an exec, and crosses it as a real one.
void MakeAlarmReal();
void MakeAlarmVirtual();

}  // namespace fauxnic::clock
