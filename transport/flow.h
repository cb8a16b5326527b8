#pragma once

#include "core/packet.h"

namespace fauxnic {

// A source of packets for the pacer. Each is made when it is pulled, so a retransmission is paced
// like any other packet and reads memory again.
class Flow {
 public:
  virtual ~Flow() = default;

  // Null when there is nothing to send. The flow then asks to be woken when there is.
  virtual PacketPtr NextPacket() = 0;

  // Every pulled packet ends in one of these two, in order. A fault also discards the packets that
  // were pulled after it.
  virtual void OnDeparture(const Packet& packet) = 0;
  virtual void OnLoadFault(const Packet& packet) = 0;
};

}  // namespace fauxnic
