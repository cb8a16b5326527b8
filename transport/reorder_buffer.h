#pragma once

#include <cstdint>

#include "core/fifo.h"
#include "core/packet.h"

namespace fauxnic {

// Under selective repeat, no request is sent this many PSNs past the oldest unacknowledged one.
inline constexpr uint32_t kReorderWindow = 4096;

// Keeps packets that came before their turn. It grows only as far as they have been ahead.
//
// Each call says whose turn it is, and frees any packet from before that.
class ReorderBuffer {
 public:
  // False, leaving the packet, if it lies outside the window. A copy replaces the one held.
  bool Hold(PacketPtr& packet, uint32_t expected_psn);

  // Null if that packet hasn't come.
  PacketPtr Take(uint32_t expected_psn);

 private:
  void SlideTo(uint32_t psn);

  Fifo<PacketPtr> slots_;
  uint32_t first_psn_ = 0;  // Of slots_.front().
};

}  // namespace fauxnic
