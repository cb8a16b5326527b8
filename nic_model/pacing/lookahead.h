#pragma once

#include <utility>

#include "core/prefetch.h"
#include "nic_model/pacing/paced_flow.h"

namespace fauxnic {

// Among thousands of flows, each packet is of one whose memory has left the processor's caches. So
// a flow goes through the rounds of prefetch.h, one at each decision before its own.
class Lookahead {
 public:
  // With fewer flows waiting, they all stay cached.
  static constexpr uint32_t kFewestFlows = 128;

  explicit Lookahead(PrefetchQueue& queue) : queue_(queue) {}

  void Advance(const Scheduler& scheduler) {
    queue_.IssueAll();
    const PacedFlow* const chosen = std::exchange(second_, first_);
    first_ = static_cast<const PacedFlow*>(scheduler.Upcoming(kAnticipationRounds - 1));
    // First what the next decision will read.
    if (first_ != nullptr) queue_.Add({first_, sizeof(PacedFlow)});
    if (second_ != nullptr) {
      if (second_->receiver != nullptr) queue_.Add(second_->receiver->unscheduled_part());
      queue_.Add(second_->footprint);
    }
    if (chosen != nullptr && chosen->receiver != nullptr) queue_.Add(chosen->receiver->footprint);
  }

  // Comes before any flow is destroyed.
  void Forget() { first_ = second_ = nullptr; }

 private:
  PrefetchQueue& queue_;
  const PacedFlow* first_ = nullptr;  // They have had so many rounds.
  const PacedFlow* second_ = nullptr;
};

}  // namespace fauxnic
