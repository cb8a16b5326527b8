#pragma once

#include <cstdint>
#include <map>

#include "core/counters.h"
#include "core/fifo.h"
#include "core/observer.h"
#include "core/prefetch.h"
#include "core/units.h"
#include "transport/flow.h"

namespace fauxnic {

// The pacer's record of one flow.
struct PacedFlow {
  Flow* flow = nullptr;  // Null while there is none to pull from.
  QpId qp;
  QpCounters* counters = nullptr;
  Time eligible_at{};  // Its rate allows nothing sooner.
  uint8_t priority = 0;
  bool keeps_turn = false;  // For as many packets as the profile allows, and not just one.
  bool scheduled = false;
  uint64_t ticket = 0;       // The scheduler's, for finding it again.
  Footprint footprint = {};  // Of pulling a packet from it, or handing it one.
};

// Chooses which of the flows that have packets goes next.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  virtual void Add(Time now, PacedFlow& flow) = 0;
  virtual void Remove(PacedFlow& flow) = 0;

  // Takes a flow out, or returns null if none is eligible.
  virtual PacedFlow* Pick(Time now) = 0;

  // Pick gives nothing before this; kNever if there is no flow.
  virtual Time next_pick() const = 0;
};

// Eligible flows take turns, a packet each.
class RoundRobinScheduler final : public Scheduler {
 public:
  void Add(Time now, PacedFlow& flow) override;
  void Remove(PacedFlow& flow) override;
  PacedFlow* Pick(Time now) override;
  Time next_pick() const override;

 private:
  static constexpr uint64_t kHeldTicket = UINT64_MAX;

  Fifo<PacedFlow*> turns_;  // Null where a flow was removed.
  uint64_t turns_taken_ = 0;
  std::multimap<Time, PacedFlow*> held_;
};

}  // namespace fauxnic
