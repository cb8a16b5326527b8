#include "nic_model/scheduler.h"

namespace fauxnic {

void RoundRobinScheduler::Add(Time now, PacedFlow& flow) {
  if (flow.eligible_at > now) {
    flow.ticket = kHeldTicket;
    held_.emplace(flow.eligible_at, &flow);
  } else {
    flow.ticket = turns_taken_ + turns_.size();
    turns_.Push(&flow);
  }
}

void RoundRobinScheduler::Remove(PacedFlow& flow) {
  if (flow.ticket != kHeldTicket) {
    turns_[flow.ticket - turns_taken_] = nullptr;
    return;
  }
  auto entry = held_.lower_bound(flow.eligible_at);
  while (entry->second != &flow) ++entry;
  held_.erase(entry);
}

PacedFlow* RoundRobinScheduler::Pick(Time now) {
  while (!held_.empty() && held_.begin()->first <= now) {
    Add(now, *held_.begin()->second);
    held_.erase(held_.begin());
  }
  while (!turns_.empty()) {
    ++turns_taken_;
    if (PacedFlow* flow = turns_.Pop()) return flow;
  }
  return nullptr;
}

Time RoundRobinScheduler::next_pick() const {
  if (!turns_.empty()) return Time::zero();
  return held_.empty() ? kNever : held_.begin()->first;
}

}  // namespace fauxnic
