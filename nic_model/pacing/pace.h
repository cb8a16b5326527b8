#pragma once

#include <cstdint>
#include <optional>

#include <fauxnic/scheduler.h>

#include "core/observer.h"
#include "nic_model/pacing/rate_table.h"
#include "transport/congestion/agent.h"

namespace fauxnic {

// When a queue pair's next packet is due, by its limit and its congestion control. Its requests and
// its read responses keep one pace between them.
class Pace {
 public:
  // False if neither bounds it.
  bool applies() const { return entry_ != nullptr || congestion_ != nullptr; }
  CongestionAgent* congestion() const { return congestion_; }
  const RateTable::Reference& entry() const { return entry_; }
  Time due() const { return due_; }

  void SetCongestion(CongestionAgent* congestion) { congestion_ = congestion; }
  // Null for no limit. It applies to the gap that is running, too. `catch_up` is for one with no
  // burst.
  void SetLimit(Time now, RateTable::Reference entry, Time catch_up);

  // Tells a flow's scheduler how things stand.
  void Describe(ScheduledFlow& flow) const;

  // A flow that had nothing to send may have something.
  void OnWake(Time now);

  // Makes the next packet due later, since one is pulled from `flow`. If it has a rate, sets
  // `pacing`.
  void Charge(Time now, uint32_t wire_size, ScheduledFlow& flow, const Scheduler& scheduler,
              std::optional<event::Pacing>& pacing);

 private:
  static constexpr Time kLongAgo = -7 * 86'400s;  // Before any leeway reaches.

  void UpdateRate();

  Time due_ = kLongAgo;
  Time woken_at_ = kLongAgo;  // From an idleness that outlasted the gap.
  Time excused_{};
  uint32_t latest_size_ = 0;
  std::optional<Rate> latest_rate_;
  Time catch_up_{};
  RateLimit limit_;  // A copy, since the entry is elsewhere in memory.
  CongestionAgent* congestion_ = nullptr;
  RateTable::Reference entry_;
};

}  // namespace fauxnic
