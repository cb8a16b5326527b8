#include "nic_model/pacing/pacer.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "nic_model/pacing/pace.h"

namespace fauxnic {
namespace {

// What the tree adds to a scheduler's cost.
constexpr uint32_t kCyclesPerLevel = 2;
constexpr uint64_t kBytesPerGroup = 32;

}  // namespace

Pacer::Pacer(const PacingPolicies& policies, const Profile& profile, Rate port_rate,
             PrefetchQueue& prefetches)
    : root_(std::make_shared<Group>(nullptr, Share{})),
      lookahead_(prefetches),
      context_{.port_rate = port_rate,
               .cycle = profile.pacer.charges_cycles ? profile.cycle() : Time::zero()},
      policy_(*policies.scheduler),
      group_limit_(profile.pacer.max_groups) {}

absl::Status Pacer::Check(const Share& share) {
  if (share.weight < 1 || share.weight > kMaxWeight) {
    return absl::InvalidArgumentError(absl::StrCat("a weight must be from 1 to ", kMaxWeight));
  }
  if (share.ceiling && *share.ceiling < kLowestLimit) {
    return absl::InvalidArgumentError("a ceiling must be 1kbps or more");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Group>> Pacer::MakeGroup(std::shared_ptr<Group> parent,
                                                        const Share& share) {
  FAUXNIC_RETURN_IF_ERROR(Check(share));
  if (!parent) parent = root_;
  if (parent->depth() == kMaxGroupDepth) {
    return absl::InvalidArgumentError(
        absl::StrCat("groups nest at most ", kMaxGroupDepth, " deep"));
  }
  if (root_->descendants() == group_limit_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a NIC has at most ", group_limit_, " groups"));
  }
  if (root_->descendants() == most_groups_) {
    ++most_groups_;
    totals_.state_bytes += kBytesPerGroup;
  }
  // make_shared would pass by the class's own operator new.
  return std::shared_ptr(std::make_unique<Group>(std::move(parent), share));
}

Scheduler& Pacer::SchedulerOf(const PacedFlow& flow) {
  std::unique_ptr<Scheduler>& scheduler = GroupOf(flow).lane(flow.priority).scheduler;
  if (!scheduler) scheduler = policy_.Make(context_);
  return *scheduler;
}

void Pacer::Add(Time now, PacedFlow& flow) {
  if (flow.pace != nullptr) {
    flow.pace->Describe(flow);
  } else {
    flow.due = now;
  }
  flow.scheduled = true;
  ++scheduled_;
  SchedulerOf(flow).Add(now, flow);
}

void Pacer::Wake(Time now, PacedFlow& flow) {
  if (flow.pace != nullptr) flow.pace->OnWake(now);
  Add(now, flow);
}

void Pacer::Remove(PacedFlow& flow) {
  lookahead_.Forget();
  if (!std::exchange(flow.scheduled, false)) return;
  --scheduled_;
  SchedulerOf(flow).Remove(flow);
}

// A scheduler may find that it had nothing after all, and then another group has its chance.
Pacer::Decision Pacer::Pick(uint8_t priority, Time now) {
  while (Group* const group = root_->Choose(priority, now)) {
    const Decision decision = PickFrom(*group, priority, now);
    if (decision.flow != nullptr) return decision;
  }
  return {};
}

Pacer::Decision Pacer::PickFrom(Group& group, uint8_t priority, Time now) {
  Group::Lane& lane = group.lane(priority);
  const Scheduler::Cost cost = lane.scheduler->cost();
  auto* const flow = static_cast<PacedFlow*>(lane.scheduler->Pick(now));
  if (flow == nullptr) {
    if (lane.scheduler->next_pick() > now) return {};
    // Time would never move again.
    throw std::logic_error("the scheduler's Pick gave no flow, though its next_pick() has come");
  }
  flow->scheduled = false;
  if (--scheduled_ >= Lookahead::kFewestFlows) lookahead_.Advance(*lane.scheduler);
  if (cost.state_bytes > lane.most_state_bytes) {
    totals_.state_bytes +=
        cost.state_bytes - std::exchange(lane.most_state_bytes, cost.state_bytes);
  }
  return {.flow = flow, .cycles = cost.cycles_per_decision + (kCyclesPerLevel * group.depth())};
}

Time Pacer::Spend(Time now, const Decision& decision) {
  ++totals_.decisions;
  totals_.cycles += decision.cycles;
  return decider_.Serve(now, decision.cycles * context_.cycle);
}

void Pacer::Charge(Time now, PacedFlow& flow, uint32_t wire_size,
                   std::optional<event::Pacing>& pacing) {
  flow.bytes_sent += wire_size;
  flow.largest_packet = std::max(flow.largest_packet, wire_size);
  if (root_->has_children()) GroupOf(flow).Charge(flow.priority, now, wire_size);
  pacing.reset();
  if (flow.pace != nullptr) flow.pace->Charge(now, wire_size, flow, SchedulerOf(flow), pacing);
}

void Pacer::Anticipate(uint8_t priority, int round) const {
  if (round == 1) {
    root_->Anticipate(priority);
  } else {
    constexpr size_t kHotBytes = 96;  // A built-in scheduler begins with its flows that are ready.
    Prefetch(root_->lane(priority).scheduler.get(), kHotBytes);
  }
}

}  // namespace fauxnic
