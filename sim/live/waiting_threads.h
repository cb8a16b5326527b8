#pragma once

#include <sys/types.h>

#include "core/units.h"
#include "verbs_shim/channel/clock_page.h"

namespace fauxnic {

// Decides when each thread that waits for the virtual clock goes on.
//
// A thread that polls goes on when the NIC has something for its process. But it may also be
// polling something else, or a clock, so it gets a look now and then: soon after anything has
// happened, and ever more rarely while nothing does.
class WaitingThreads {
 public:
  struct Next {
    Time due = kNever;
    channel::ThreadSlot* slot = nullptr;
    channel::ThreadState state = channel::ThreadState::kFree;
  };

  explicit WaitingThreads(channel::ClockPage& page) : page_(page), poll_(page.costs.poll_ps) {}

  // The NIC has written a completion or some memory of this process.
  void Tell(pid_t pid, Time now, bool of_completion);
  // Something has happened that a thread could be polling for.
  void NoteActivity(Time now);
  // Gives each thread that polls a look soon after this time.
  void Hasten(Time time);

  // Among those that are due at once, the order is that of hosts and then of ids.
  Next FindNext(Time now);

  // Whether none of them sleeps until some time, and nothing has happened for very long.
  bool PollInVain(Time until) const;

 private:
  Time PatienceOf(const channel::ThreadSlot& slot, Time since) const;

  channel::ClockPage& page_;
  Time poll_;
  Time last_activity_{};
};

}  // namespace fauxnic
