// What libmlx5 adds to verbs: entries of the rate table, and scheduling trees.

#include <endian.h>

#include <algorithm>
#include <utility>

#include <infiniband/mlx5dv.h>

#include "verbs_shim/driver/context.h"
#include "verbs_shim/driver/objects.h"
#include "verbs_shim/driver/rate_limits.h"

namespace fauxnic::driver {
namespace {

using channel::Nothing;

absl::Status CheckIdentity(const Device& device) {
  return device.mlx5dv() ? absl::OkStatus() : absl::UnimplementedError("this is no mlx5 device");
}

absl::StatusOr<RateLimit> LimitFrom(const channel::CreateRateEntry::Description& description) {
  constexpr uint16_t kCountsRequests = 1;
  if (be16toh(description.mode) == kCountsRequests) {
    return absl::UnimplementedError("a rate must count bits, not work requests");
  }
  if (description.mode != 0 || description.reserved != decltype(description.reserved){}) {
    return absl::InvalidArgumentError("a reserved bit is set");
  }
  return RateLimit{.rate = FromKbps(be32toh(description.rate_kbps)),
                   .burst = be32toh(description.burst),
                   .typical_packet = be16toh(description.typical_packet)};
}

// Only what the flags name changes.
absl::StatusOr<Share> Changed(Share share, const channel::ElementShare& change, bool root) {
  constexpr uint32_t kWeight = MLX5DV_SCHED_ELEM_ATTR_FLAGS_BW_SHARE;
  constexpr uint32_t kCeiling = MLX5DV_SCHED_ELEM_ATTR_FLAGS_MAX_AVG_BW;
  if ((change.flags & ~(kWeight | kCeiling)) != 0)
    return absl::InvalidArgumentError("unknown flag");
  if (root && change.flags != 0) return absl::InvalidArgumentError("a root takes no flags");
  if ((change.flags & kWeight) != 0) share.weight = std::max(change.bw_share, 1U);
  if ((change.flags & kCeiling) != 0) {
    share.ceiling.reset();
    if (change.max_avg_bw != 0) share.ceiling = FromKbps(uint64_t{change.max_avg_bw} * 1'000);
  }
  return share;
}

std::shared_ptr<Group> GroupOf(const std::shared_ptr<Element>& element) {
  return element ? element->model : nullptr;
}

}  // namespace

Context::Result<channel::CreateRateEntry> Context::Execute(
    const channel::CreateRateEntry& command) {
  FAUXNIC_RETURN_IF_ERROR(CheckIdentity(device_));
  FAUXNIC_ASSIGN_OR_RETURN(const RateLimit limit, LimitFrom(command.description));
  FAUXNIC_ASSIGN_OR_RETURN(const RateTable::Reference entry,
                           TakeEntry(device_.nic.rate_table(), limit, command.dedicated != 0));
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.rate_entries.Take());
  return channel::CreateRateEntry::Reply{
      .handle = rate_entries_.Add(std::make_shared<RateEntry>(std::move(share), entry)),
      .index = entry->index};
}

Context::Result<channel::DestroyRateEntry> Context::Execute(
    const channel::DestroyRateEntry& command) {
  FAUXNIC_RETURN_IF_ERROR(rate_entries_.Remove(command.handle).status());
  return Nothing{};
}

Context::Result<channel::CreateElement> Context::Execute(const channel::CreateElement& command) {
  FAUXNIC_RETURN_IF_ERROR(CheckIdentity(device_));
  FAUXNIC_ASSIGN_OR_RETURN(const auto parent, elements_.FindOptional(command.parent));
  const bool leaf = command.leaf != 0;
  if (parent ? parent->leaf : leaf) return absl::InvalidArgumentError("its parent must be a node");
  FAUXNIC_ASSIGN_OR_RETURN(const Share share, Changed({}, command.share, parent == nullptr));
  FAUXNIC_ASSIGN_OR_RETURN(const auto group,
                           device_.nic.transmitter().pacer().MakeGroup(GroupOf(parent), share));
  return channel::Created{elements_.Add(std::make_shared<Element>(parent, leaf, group))};
}

Context::Result<channel::ModifyElement> Context::Execute(const channel::ModifyElement& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto element, elements_.Find(command.handle));
  FAUXNIC_ASSIGN_OR_RETURN(const Share share, Changed(element->model->share(), command.share,
                                                      element->parent == nullptr));
  FAUXNIC_RETURN_IF_ERROR(device_.nic.transmitter().SetShare(*element->model, share));
  return Nothing{};
}

Context::Result<channel::DestroyElement> Context::Execute(const channel::DestroyElement& command) {
  FAUXNIC_RETURN_IF_ERROR(elements_.Remove(command.handle).status());
  return Nothing{};
}

Context::Result<channel::AttachQp> Context::Execute(const channel::AttachQp& command) {
  FAUXNIC_RETURN_IF_ERROR(CheckIdentity(device_));
  FAUXNIC_ASSIGN_OR_RETURN(const Qp* const qp, FindQp(command.handle));
  FAUXNIC_ASSIGN_OR_RETURN(const auto requester, elements_.FindOptional(command.requester_leaf));
  FAUXNIC_ASSIGN_OR_RETURN(const auto responder, elements_.FindOptional(command.responder_leaf));
  if ((requester && !requester->leaf) || (responder && !responder->leaf)) {
    return absl::InvalidArgumentError("a queue pair attaches only to leaves");
  }
  if (responder && qp->type != IBV_QPT_RC) {
    return absl::InvalidArgumentError("only RC sends responses");
  }
  if (const QpState state = qp->model->state();
      state != QpState::kInit && state != QpState::kReadyToSend) {
    return absl::UnimplementedError("a queue pair attaches only in INIT or RTS");
  }
  qp->model->JoinGroups(GroupOf(requester), GroupOf(responder));
  return Nothing{};
}

}  // namespace fauxnic::driver
