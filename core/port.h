#pragma once

#include "core/packet.h"
#include "core/units.h"

namespace fauxnic {

// The way from a NIC into the network.
class Port {
 public:
  virtual ~Port() = default;

  virtual Rate rate() const = 0;

  // Starts sending now, and returns when the port is free again.
  virtual Time Send(PacketPtr packet) = 0;
};

// Whatever is at the far end of a link.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  // Called when the last bit has arrived.
  virtual void OnPacket(PacketPtr packet) = 0;

  // Priority flow control: the neighbour asks this end to stop sending, or to go on.
  virtual void OnPause(bool paused) = 0;
};

}  // namespace fauxnic
