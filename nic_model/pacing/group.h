#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <fauxnic/scheduler.h>

#include "core/aligned_object.h"
#include "core/port.h"
#include "core/prefetch.h"

namespace fauxnic {

inline constexpr uint32_t kMaxWeight = 1 << 20;
inline constexpr uint32_t kMaxGroupDepth = 8;

// What a group gets of its parent's bandwidth.
struct Share {
  uint32_t weight = 1;
  std::optional<Rate> ceiling = {};
};

// A node of the tree above the schedulers. Within each priority, its children split what it gets by
// weight, and its own flows count as one more child of weight 1. A ceiling bounds all priorities
// together. It is start-time fair queueing (Goyal et al., SIGCOMM 1996) at each level.
class alignas(64) Group : public AlignedObject {
 public:
  // One priority of a group.
  struct Lane {
    std::unique_ptr<Scheduler> scheduler;  // Of its own flows; null until it has had one.
    uint64_t most_state_bytes = 0;

    // Virtual times, in bytes over weight.
    double clock = 0;       // When the child that was served last began.
    double own_finish = 0;  // By that clock.
    double finish = 0;      // By the parent's.
  };

  // The root has no parent.
  Group(std::shared_ptr<Group> parent, const Share& share);
  ~Group();
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  const Share& share() const { return share_; }
  uint32_t depth() const { return depth_; }
  uint32_t descendants() const { return descendants_; }
  bool has_children() const { return !children_.empty(); }
  Lane& lane(uint8_t priority) { return lanes_[priority]; }

  void SetShare(Time now, const Share& share);

  // Nothing below it can be picked before this.
  // NOLINTNEXTLINE(misc-no-recursion): at most kMaxGroupDepth deep.
  Time next_pick(uint8_t priority) const {
    const Lane& own = lanes_[priority];
    const Time next = own.scheduler ? own.scheduler->next_pick() : kNever;
    return std::max(due_, has_children() ? NextPickBelow(priority, next) : next);
  }
  // The group at or below it whose scheduler has the turn; null if none has a flow to pick.
  Group* Choose(uint8_t priority, Time now);
  // For a packet of one of its own flows.
  void Charge(uint8_t priority, Time now, uint32_t wire_size);

  void Anticipate(uint8_t priority) const {
    Prefetch(&children_);
    Prefetch(&lanes_[priority].scheduler);
  }

 private:
  Time NextPickBelow(uint8_t priority, Time at_latest) const;

  std::vector<Group*> children_;
  Time due_{};  // By its ceiling.
  uint32_t depth_ = 0;
  uint32_t descendants_ = 0;
  std::array<Lane, kPriorityCount> lanes_;
  std::shared_ptr<Group> parent_;
  Share share_;
};

}  // namespace fauxnic
