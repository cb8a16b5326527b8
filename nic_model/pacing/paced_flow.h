#pragma once

#include <cstdint>

#include <fauxnic/scheduler.h>

#include "core/counters.h"
#include "core/observer.h"
#include "core/prefetch.h"
#include "nic_model/contexts.h"
#include "transport/flow.h"

namespace fauxnic {

class Group;
class Pace;

// The pacer's record of one flow.
struct PacedFlow : ScheduledFlow {
  // All that an acknowledgement needs.
  Extent unscheduled_part() const {
    return {static_cast<const void*>(&pace),
            sizeof(PacedFlow) - sizeof(ScheduledFlow) - sizeof(void*)};
  }

  Flow* flow = nullptr;    // Null while there is none to pull from.
  Pace* pace = nullptr;    // Null if nothing bounds its rate.
  Group* group = nullptr;  // Null for the root.
  QpCounters* counters = nullptr;
  QpId qp;
  Contexts contexts;
  uint8_t priority = 0;
  bool keeps_turn = false;  // For as many packets as the profile allows, and not just one.
  bool scheduled = false;
  bool in_message = false;
  Time waiting_since{};                 // To give its next packet.
  const PacedFlow* receiver = nullptr;  // If its host knows who gets its packets.
  Footprint footprint = {};             // Of pulling a packet from it, or handing it one.
};

}  // namespace fauxnic
