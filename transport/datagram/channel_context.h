#pragma once

#include <cstdint>

#include "core/packet.h"
#include "core/random.h"
#include "core/simulation.h"
#include "transport/congestion/agent.h"
#include "transport/datagram/settings.h"
#include "transport/opcode.h"

namespace fauxnic::datagram {

// What the two halves of one end of a channel share.
struct ChannelContext {
  // Each reliable one has a source port of its own, so switches spray them over all the paths. The
  // rest keep to one, since a message that is overtaken may be taken for lost.
  PacketPtr NewPacket(Service service, Opcode opcode, uint8_t priority) {
    PacketPtr packet = simulation.packets.New();
    packet->route = route;
    packet->route.traffic_class = static_cast<uint8_t>(priority << 5);
    const uint64_t entropy = service == Service::kUnreliableJetty ? 0 : ports.Next();
    packet->route.source_port = static_cast<uint16_t>(0xc000 | (entropy & 0x3fff));
    packet->opcode = EncodeOpcode(service, opcode);
    return packet;
  }

  Simulation& simulation;
  const ChannelSettings& settings;
  Route route;
  uint32_t mtu;
  uint32_t ack_every;
  CongestionAgent* congestion;  // May be null.
  RandomStream ports;
};

}  // namespace fauxnic::datagram
