#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/packet.h"
#include "core/units.h"

namespace fauxnic {

inline constexpr uint8_t kPriorityCount = 8;

// Bit N stands for priority N, as in a pause frame. The highest goes first.
using Priorities = uint8_t;
inline constexpr Priorities kAllPriorities = 0xff;
constexpr Priorities Only(uint8_t priority) { return static_cast<Priorities>(1 << priority); }

// The way from a NIC into the network.
class Port {
 public:
  virtual ~Port() = default;

  virtual Rate rate() const = 0;

  // Starts sending now, and returns when the port is free again.
  virtual Time Send(PacketPtr packet) = 0;

  // How much can still arrive after a pause; nothing if the neighbour takes no pauses.
  virtual std::optional<uint64_t> pause_headroom() const { return std::nullopt; }
  virtual void SendPause(Priorities /*priorities*/, bool /*paused*/) {}

  // Says whether the NIC wants what is sent to a multicast group.
  virtual void SetMembership(const IpAddress& /*group*/, bool /*member*/) {}
};

// Whatever is at the far end of a link.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  // Called when the last bit has arrived.
  virtual void OnPacket(PacketPtr packet) = 0;

  // Priority flow control: the neighbour asks this end to stop sending, or to go on.
  virtual void OnPause(Priorities priorities, bool paused) = 0;

  // See prefetch.h. In round 0, the caller prefetches this many bytes of the endpoint.
  static constexpr size_t kAnticipatedBytes = 128;
  virtual void Anticipate(const Packet& /*packet*/, int /*round*/) const {}
};

}  // namespace fauxnic
