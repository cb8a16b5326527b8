#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <fauxnic/scheduler.h>

namespace fauxnic {

// Flows by time, and those of one time in the order of their coming. Unlike the standard heap it
// can remove from the middle, since a flow's ticket says where it is.
class FlowHeap {
 public:
  size_t size() const { return entries_.size(); }
  Time next_time() const { return entries_.empty() ? kNever : entries_.front().time; }

  void Push(Time time, ScheduledFlow& flow);
  void Remove(const ScheduledFlow& flow);
  // The first, if its time has come.
  ScheduledFlow* PopDue(Time now);

 private:
  struct Entry {
    bool Precedes(const Entry& other) const {
      return time != other.time ? time < other.time : order < other.order;
    }

    Time time;
    uint64_t order;
    ScheduledFlow* flow;
  };

  void Settle(size_t hole, const Entry& entry);
  void Place(size_t index, const Entry& entry);

  std::vector<Entry> entries_;
  uint64_t pushed_ = 0;
};

}  // namespace fauxnic
