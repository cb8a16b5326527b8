#include "nic_model/pacing/token_bucket.h"

#include <algorithm>
#include <chrono>

namespace fauxnic {

void TokenBucket::Settings::Declare(Parameters& parameters) {
  parameters.Size("burst", burst, 1, UINT32_MAX);
  parameters.Count("scan_cycles", scan_cycles, 0, 1'000'000);
}

void TokenBucket::Add(Time now, ScheduledFlow& flow) {
  if (flow.due <= now) {
    ready_.Push(flow);
    return;
  }
  const Time lap = std::max(Time(1), visit_time_ * static_cast<int64_t>(ring_.size() + 1));
  const int64_t laps = (flow.due - now + lap - Time(1)) / lap;
  ring_.Push(now + (laps * lap), flow);
}

void TokenBucket::Remove(ScheduledFlow& flow) {
  if (TurnQueue::Holds(flow)) {
    ready_.Remove(flow);
  } else {
    ring_.Remove(flow);
  }
}

ScheduledFlow* TokenBucket::Pick(Time now) {
  while (ScheduledFlow* const flow = ring_.PopDue(now)) ready_.Push(*flow);
  return ready_.Pop();
}

// A flow has its tokens, the time of its last refill, and a link.
Scheduler::Cost TokenBucket::cost() const {
  return {.cycles_per_decision = 3, .state_bytes = 12 * (ready_.size() + ring_.size())};
}

// A packet goes only once there are tokens for all of it, so that no burst exceeds the bucket.
Scheduler::Leeway TokenBucket::LeewayOf(const ScheduledFlow& flow) const {
  constexpr double kLongestSeconds = 86'400;
  const uint64_t burst = flow.burst != 0 ? flow.burst : burst_;
  if (!flow.rate || burst <= flow.largest_packet) return {};
  const std::chrono::duration<double> filling(
      std::min(kLongestSeconds, 8 * static_cast<double>(burst - flow.largest_packet) /
                                    static_cast<double>(flow.rate->bits_per_second())));
  const Time saved = std::chrono::floor<Time>(filling);
  return {.after_idling = saved, .after_waiting = saved};
}

}  // namespace fauxnic
