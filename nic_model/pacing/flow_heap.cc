#include "nic_model/pacing/flow_heap.h"

#include "nic_model/pacing/round_robin.h"

namespace fauxnic {

void FlowHeap::Push(Time time, ScheduledFlow& flow) {
  entries_.emplace_back();
  Settle(entries_.size() - 1, {.time = time, .order = pushed_++, .flow = &flow});
}

void FlowHeap::Remove(const ScheduledFlow& flow) {
  const size_t hole = flow.ticket - TurnQueue::kFirstFreeTicket;
  const Entry last = entries_.back();
  entries_.pop_back();
  if (hole < entries_.size()) Settle(hole, last);
}

ScheduledFlow* FlowHeap::PopDue(Time now) {
  if (next_time() > now) return nullptr;
  ScheduledFlow* const flow = entries_.front().flow;
  Remove(*flow);
  return flow;
}

// Moves the hole up or down to where the entry belongs.
void FlowHeap::Settle(size_t hole, const Entry& entry) {
  for (; hole > 0 && entry.Precedes(entries_[(hole - 1) / 2]); hole = (hole - 1) / 2) {
    Place(hole, entries_[(hole - 1) / 2]);
  }
  for (size_t child = (2 * hole) + 1; child < entries_.size(); child = (2 * hole) + 1) {
    if (child + 1 < entries_.size() && entries_[child + 1].Precedes(entries_[child])) ++child;
    if (!entries_[child].Precedes(entry)) break;
    Place(hole, entries_[child]);
    hole = child;
  }
  Place(hole, entry);
}

void FlowHeap::Place(size_t index, const Entry& entry) {
  entries_[index] = entry;
  entry.flow->ticket = TurnQueue::kFirstFreeTicket + index;
}

}  // namespace fauxnic
