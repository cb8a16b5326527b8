#include "sim/live/live_stimulus.h"

#include <algorithm>
#include <utility>

#include "verbs_shim/channel/monotonic_clock.h"

namespace fauxnic {
namespace {

// Sleeping and waking cost about this much, so a shorter wait is spun.
constexpr int64_t kShortestSleepNs = 5'000;
// More work usually follows soon, so the fabric only yields for this long before it sleeps.
constexpr int64_t kLingerNs = 50'000;
// A program answers a message within this time, which is less than a yield and its return take.
constexpr int64_t kAnswerNs = 3'000;
// How often the fabric looks at its sockets. With work in hand, a look would delay that.
constexpr int64_t kIdleLookIntervalNs = 20'000;
constexpr int64_t kBusyLookIntervalNs = 50'000;
// A doorbell is believed about its time only this far back, or one program could hold all up.
constexpr Time kOldestDoorbell = 20us;

}  // namespace

LiveStimulus::LiveStimulus(const EventQueue& events, driver::Reactor& reactor,
                           driver::Driver& driver, ClockPolicy& clock,
                           std::function<void()> before_sleeping)
    : events_(events),
      reactor_(reactor),
      driver_(driver),
      clock_(clock),
      before_sleeping_(std::move(before_sleeping)),
      alarm_(reactor) {}

// Input that one step finds is applied by the next, when the model has reached its time.
std::optional<Time> LiveStimulus::Step() {
  driver_.RingSeenDoorbells(events_.now());
  reactor_.Dispatch();
  driver_.WakeParkedThreads();
  if (stopping()) return std::nullopt;

  AwaitInput();
  const std::optional<Time> rung = driver_.SeeDoorbells();
  const Time horizon = clock_.Horizon(MonotonicNanoseconds(), events_.next_time());
  if (std::exchange(published_origin_ns_, clock_.origin_ns()) != clock_.origin_ns()) {
    driver_.PublishClockOrigin(clock_.origin_ns());
  }
  if (!rung) return horizon;
  // Starting from the time of the post hides our own waking within the NIC's latency.
  return std::clamp(*rung, std::max(events_.now(), horizon - kOldestDoorbell), horizon);
}

void LiveStimulus::AwaitInput() {
  const int64_t now_ns = MonotonicNanoseconds();
  const Time next = events_.next_time();
  const int64_t due_ns = next == kNever ? INT64_MAX : clock_.origin_ns() + (next / 1ns) + 1;
  const bool idle = due_ns - now_ns >= kShortestSleepNs && !driver_.HasUnseenDoorbells();
  if (!idle) {
    idle_since_ns_ = 0;
    LookAtSockets(now_ns, kBusyLookIntervalNs);
    return;
  }
  if (idle_since_ns_ == 0) idle_since_ns_ = now_ns;
  if (now_ns - idle_since_ns_ < kAnswerNs && driver_.ExpectsAnswer(rested_at_)) {
    LookAtSockets(now_ns, kIdleLookIntervalNs);
    return;
  }
  rested_at_ = events_.now();
  if (now_ns - idle_since_ns_ <= kLingerNs && yielder_.TryYield(now_ns)) {
    if (!driver_.HasUnseenDoorbells()) LookAtSockets(now_ns, kIdleLookIntervalNs);
    return;
  }
  before_sleeping_();
  alarm_.SetNoLaterThan(due_ns);
  if (driver_.Sleep()) last_look_ns_ = MonotonicNanoseconds();
}

void LiveStimulus::LookAtSockets(int64_t now_ns, int64_t interval_ns) {
  if (now_ns - last_look_ns_ < interval_ns) return;
  reactor_.Poll();
  last_look_ns_ = now_ns;
}

}  // namespace fauxnic
