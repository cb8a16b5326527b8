#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/event_queue.h"
#include "sim/fabric/systemc_host.h"
#include "sim/live/clock_policy.h"
#include "verbs_shim/channel/unique_fd.h"
#include "verbs_shim/channel/yielder.h"
#include "verbs_shim/driver/driver.h"
#include "verbs_shim/driver/reactor.h"

namespace fauxnic {

// Feeds the model with what live programs do, at the pace of a clock policy. It sleeps whenever it
// can: programs that poll need the processors, and a fabric that spins would starve them.
class LiveStimulus final : public Stimulus {
 public:
  LiveStimulus(const EventQueue& events, driver::Reactor& reactor, driver::Driver& driver,
               ClockPolicy& clock, std::function<void()> before_sleeping);

  std::optional<Time> Step() override;
  void Stop() { stopping_ = true; }

 private:
  void AwaitInput();
  void SetAlarm(int64_t at_ns);

  const EventQueue& events_;
  driver::Reactor& reactor_;
  driver::Driver& driver_;
  ClockPolicy& clock_;
  std::function<void()> before_sleeping_;
  UniqueFd alarm_;
  driver::Reactor::Watch alarm_watch_;
  Yielder yielder_;
  int64_t alarm_at_ns_ = 0;
  int64_t busy_at_ns_ = 0;
  int64_t last_look_ns_ = 0;  // At the sockets.
  int64_t published_origin_ns_ = 0;
  bool stopping_ = false;
};

}  // namespace fauxnic
