#pragma once

#include <cstdint>

#include "core/packet.h"
#include "core/units.h"

namespace fauxnic {

// What a link does to one packet. The default is to deliver it.
struct PacketFate {
  bool lost = false;
  bool duplicated = false;
  uint16_t damaged_bit = 0;  // Counted from 1, and taken modulo the frame's length.
  Time extra_delay{};        // Later packets overtake it.
};

// Answers at the points where the world may misbehave. Faults enter the model only here, so that
// their consequences come from the same state machines as everything else.
class Decisions {
 public:
  virtual ~Decisions() = default;

  virtual PacketFate FateOf(Time now, const Packet& packet) = 0;
};

}  // namespace fauxnic
