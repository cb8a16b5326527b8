#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/event_queue.h"
#include "sim/live/clock_policy.h"
#include "sim/live/real_alarm.h"
#include "sim/live/stoppable_stimulus.h"
#include "verbs_shim/channel/yielder.h"
#include "verbs_shim/driver/driver.h"
#include "verbs_shim/driver/reactor.h"

namespace fauxnic {

// Feeds the model with what live programs do, at the pace of a clock policy. It sleeps whenever it
// can: programs that poll need the processors, and a fabric that spins would starve them.
class LiveStimulus final : public StoppableStimulus {
 public:
  LiveStimulus(const EventQueue& events, driver::Reactor& reactor, driver::Driver& driver,
               ClockPolicy& clock, std::function<void()> before_sleeping);

  std::optional<Time> Step() override;

 private:
  void AwaitInput();
  void LookAtSockets(int64_t now_ns, int64_t interval_ns);

  const EventQueue& events_;
  driver::Reactor& reactor_;
  driver::Driver& driver_;
  ClockPolicy& clock_;
  std::function<void()> before_sleeping_;
  RealAlarm alarm_;
  Yielder yielder_;
  int64_t idle_since_ns_ = 0;  // 0 while it is busy.
  Time rested_at_{};           // When it last gave up its processor.
  int64_t last_look_ns_ = 0;   // At the sockets.
  int64_t published_origin_ns_ = 0;
};

}  // namespace fauxnic
