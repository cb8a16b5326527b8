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

  void Advance(const Scheduler& scheduler) {
    if (second_ != nullptr && second_->receiver != nullptr) second_->receiver->footprint.Prefetch();
    second_ = std::exchange(
        first_, static_cast<const PacedFlow*>(scheduler.Upcoming(kAnticipationRounds - 1)));
    if (first_ != nullptr) Prefetch(first_);
    if (second_ == nullptr) return;
    second_->footprint.Prefetch();
    if (second_->receiver != nullptr) Prefetch(&second_->receiver->footprint);
  }

  // Comes before any flow is destroyed.
  void Forget() { first_ = second_ = nullptr; }

 private:
  const PacedFlow* first_ = nullptr;  // They have had so many rounds.
  const PacedFlow* second_ = nullptr;
};

}  // namespace fauxnic
