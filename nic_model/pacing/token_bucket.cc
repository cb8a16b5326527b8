#include "nic_model/pacing/token_bucket.h"

#include <algorithm>

#include "nic_model/pacing/rate_table.h"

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

Scheduler::Leeway TokenBucket::LeewayOf(const ScheduledFlow& flow) const {
  if (!flow.rate) return {};
  const Time saved =
      CreditFor(flow.burst != 0 ? flow.burst : burst_, *flow.rate, flow.largest_packet);
  return {.after_idling = saved, .after_waiting = saved};
}

}  // namespace fauxnic
