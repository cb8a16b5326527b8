#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <absl/status/statusor.h>

#include "core/observer.h"
#include "nic_model/pacing/group.h"
#include "nic_model/pacing/lookahead.h"
#include "nic_model/pacing/paced_flow.h"
#include "nic_model/pacing/policies.h"
#include "nic_model/profile.h"
#include "nic_model/resources.h"

namespace fauxnic {

// Decides which flow of a priority gives the next packet, and when: the tree picks a group, and the
// group's scheduler a flow. Priorities themselves are the port's business.
class Pacer {
 public:
  struct Totals {
    uint64_t decisions = 0;
    uint64_t cycles = 0;
    uint64_t state_bytes = 0;  // Each scheduler and the tree at their largest.
  };

  struct Decision {
    PacedFlow* flow = nullptr;  // Null if none may go.
    uint32_t cycles = 0;
  };

  Pacer(const PacingPolicies& policies, const Profile& profile, Rate port_rate,
        PrefetchQueue& prefetches);

  const Totals& totals() const { return totals_; }

  // A null parent is the root. It fails as InvalidArgument for a bad share or too deep a tree, and
  // as ResourceExhausted for too many groups.
  absl::StatusOr<std::shared_ptr<Group>> MakeGroup(std::shared_ptr<Group> parent,
                                                   const Share& share);
  static absl::Status Check(const Share& share);

  // Add is for a flow that has just given a packet, and Wake for one that had none.
  void Add(Time now, PacedFlow& flow);
  void Wake(Time now, PacedFlow& flow);
  void Remove(PacedFlow& flow);

  Decision Pick(uint8_t priority, Time now);
  Time next_pick(uint8_t priority) const { return root_->next_pick(priority); }

  // For a decision that gave a packet. Returns when it has been made.
  Time Spend(Time now, const Decision& decision);
  // For each packet. It overwrites `pacing`.
  void Charge(Time now, PacedFlow& flow, uint32_t wire_size, std::optional<event::Pacing>& pacing);

  // See prefetch.h.
  void Anticipate(uint8_t priority, int round) const;

 private:
  Group& GroupOf(const PacedFlow& flow) { return flow.group != nullptr ? *flow.group : *root_; }
  Scheduler& SchedulerOf(const PacedFlow& flow);
  Decision PickFrom(Group& group, uint8_t priority, Time now);

  std::shared_ptr<Group> root_;
  Server decider_;
  Totals totals_;
  uint32_t scheduled_ = 0;
  Lookahead lookahead_;
  Scheduler::Context context_;
  const Policy<Scheduler>& policy_;
  uint32_t group_limit_;
  uint32_t most_groups_ = 0;
};

}  // namespace fauxnic
