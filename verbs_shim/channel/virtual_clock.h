#pragma once

#include <cstdint>

#include "verbs_shim/channel/clock_page.h"

namespace fauxnic::channel {

// What the clock's library offers to the other preloaded ones. Each call is about the calling
// thread, whose own time may be ahead of the model's. None changes errno.
class VirtualClock {
 public:
  // Null unless the process follows a virtual clock that still runs.
  static VirtualClock* Get();

  virtual const HostCosts& costs() const = 0;
  virtual int64_t TimePs() const = 0;
  // Unlike a reading of a clock it costs nothing, and it is later than the stamps of its causes.
  virtual int64_t Stamp() = 0;

  // Only the thread's own time moves.
  virtual void Spend(int64_t work_ps) = 0;
  // Spends, and waits for the model to catch up. Threads come back from this one at a time, in an
  // order that is the same in every run.
  virtual void TakeTurn(int64_t work_ps) = 0;
  // A poll of `source` was empty. If the thread has nothing else to do, it waits here.
  virtual void FindNothing(const void* source) = 0;

 protected:
  ~VirtualClock() = default;
};

}  // namespace fauxnic::channel

// NOLINTBEGIN(readability-identifier-naming): they are looked up among a program's symbols.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] fauxnic::channel::VirtualClock* fauxnic_virtual_clock();
// Puts the process on the clock of the file at `path`. It returns an errno value.
[[gnu::weak, gnu::visibility("default")]] int fauxnic_follow_clock(const char* path);
}
// NOLINTEND(readability-identifier-naming)

inline fauxnic::channel::VirtualClock* fauxnic::channel::VirtualClock::Get() {
  return fauxnic_virtual_clock != nullptr ? fauxnic_virtual_clock() : nullptr;
}
