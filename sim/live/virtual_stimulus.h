#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/event_queue.h"
#include "sim/live/clock_file.h"
#include "sim/live/quiet_detector.h"
#include "sim/live/real_alarm.h"
#include "sim/live/stoppable_stimulus.h"
#include "sim/live/trapped_counter.h"
#include "sim/live/waiting_threads.h"
#include "verbs_shim/channel/yielder.h"
#include "verbs_shim/driver/driver.h"
#include "verbs_shim/driver/reactor.h"

namespace fauxnic {

// Feeds the model with what programs on the virtual clock do. The two take turns: the model stands
// still while any thread runs, and then goes on to the next instant that one could notice.
class VirtualStimulus final : public StoppableStimulus {
 public:
  VirtualStimulus(const EventQueue& events, driver::Reactor& reactor, driver::Driver& driver,
                  const ClockFile& clock, std::function<void()> before_sleeping);

  std::optional<Time> Step() override;

 private:
  // Where model time was when it began to follow the wall clock.
  struct Anchor {
    Time model;
    int64_t real_ns;
  };

  bool AwaitQuiet();
  bool ServeSockets();
  void Sleep(uint32_t waits_seen, int64_t until_ns);
  Time Attend(Time now);
  void Release(const WaitingThreads::Next& next, Time now);
  bool MustFollowTheWall(Time work, Time target) const;
  std::optional<Time> FollowTheWall(Time now, Time target);
  Time Publish(Time horizon);

  const EventQueue& events_;
  driver::Reactor& reactor_;
  driver::Driver& driver_;
  channel::ClockPage& page_;
  std::function<void()> before_sleeping_;
  QuietDetector quiet_;
  WaitingThreads threads_;
  RealAlarm alarm_;
  UniqueFd summons_;
  driver::Reactor::Watch summons_watch_;
  Yielder yielder_;
  TrappedCounter trapped_counter_;
  bool disturbed_ = true;  // A thread may be running.
  Time free_until_{};      // No thread is due before this, unless it gets news.
  uint32_t free_instants_ = 0;
  std::optional<Anchor> anchor_;
};

}  // namespace fauxnic
