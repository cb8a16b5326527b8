#include "nic_model/pacing/group.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fauxnic {
namespace {

void Serve(double& clock, double& finish, double work) {
  clock = std::max(clock, finish);
  finish = clock + work;
}

}  // namespace

Group::Group(std::shared_ptr<Group> parent, const Share& share)
    : parent_(std::move(parent)), share_(share) {
  if (parent_) parent_->children_.push_back(this);
  for (Group* above = parent_.get(); above != nullptr; above = above->parent_.get()) {
    ++above->descendants_;
    ++depth_;
  }
}

Group::~Group() {
  if (parent_) std::erase(parent_->children_, this);
  for (Group* above = parent_.get(); above != nullptr; above = above->parent_.get()) {
    --above->descendants_;
  }
}

// What it owes under the old ceiling is worked off at the new one.
void Group::SetShare(Time now, const Share& share) {
  if (due_ > now && share_.ceiling && share.ceiling) {
    const double ratio = static_cast<double>(share_.ceiling->bits_per_second()) /
                         static_cast<double>(share.ceiling->bits_per_second());
    due_ = now + std::chrono::ceil<Time>((due_ - now) * ratio);
  } else {
    due_ = now;
  }
  share_ = share;
}

// NOLINTNEXTLINE(misc-no-recursion): at most kMaxGroupDepth deep.
[[gnu::noinline]] Time Group::NextPickBelow(uint8_t priority, Time at_latest) const {
  Time next = at_latest;
  for (const Group* child : children_) {
    if (next <= due_) break;
    next = std::min(next, child->next_pick(priority));
  }
  return next;
}

Group* Group::Choose(uint8_t priority, Time now) {
  for (Group* group = this;;) {
    const Lane& lane = group->lanes_[priority];
    const bool has_own = lane.scheduler && lane.scheduler->next_pick() <= now;
    Group* chosen = has_own ? group : nullptr;
    double earliest = has_own ? std::max(lane.own_finish, lane.clock) : INFINITY;
    for (Group* child : group->children_) {
      const double start = std::max(child->lanes_[priority].finish, lane.clock);
      if (start >= earliest || child->next_pick(priority) > now) continue;
      chosen = child;
      earliest = start;
    }
    if (chosen == nullptr || chosen == group) return chosen;
    group = chosen;
  }
}

void Group::Charge(uint8_t priority, Time now, uint32_t wire_size) {
  Serve(lanes_[priority].clock, lanes_[priority].own_finish, wire_size);
  for (Group* group = this; group->parent_; group = group->parent_.get()) {
    Serve(group->parent_->lanes_[priority].clock, group->lanes_[priority].finish,
          static_cast<double>(wire_size) / group->share_.weight);
    if (!group->share_.ceiling) continue;
    // It may make up for a wait of one packet, or else sharing the port would cost it rate.
    const Time gap = group->share_.ceiling->TimeFor(wire_size);
    group->due_ = std::max(group->due_ + gap, now);
  }
}

}  // namespace fauxnic
