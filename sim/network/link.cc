#include "sim/network/link.h"

#include <utility>

namespace fauxnic {

Link::Link(Simulation& simulation, Rate rate, Time delay)
    : simulation_(simulation),
      rate_(rate),
      delay_(delay),
      packets_(simulation.events,
               [this](PacketPtr packet) { far_end_->OnPacket(std::move(packet)); }),
      pauses_(simulation.events, [this](bool paused) { far_end_->OnPause(paused); }) {}

Time Link::Send(PacketPtr packet) {
  const Time sent = simulation_.now() + rate_.TimeFor(packet->wire_size);
  if (simulation_.decisions == nullptr) {
    packets_.Push(sent + delay_, std::move(packet));
  } else {
    const PacketFate fate = simulation_.decisions->FateOf(simulation_.now(), *packet);
    Inflict(fate, sent + delay_, std::move(packet));
  }
  return sent;
}

void Link::Inflict(const PacketFate& fate, Time arrival, PacketPtr packet) {
  if (fate.lost) {
    simulation_.Drop(*packet, DropReason::kLostOnLink);
    return;
  }
  if (fate.duplicated) packets_.Push(arrival, simulation_.packets.Clone(*packet));
  if (packet->damaged_bit == 0) packet->damaged_bit = fate.damaged_bit;
  packets_.Push(arrival + fate.extra_delay, std::move(packet));
}

void Link::SendPause(bool paused) { pauses_.Push(simulation_.now() + delay_, paused); }

}  // namespace fauxnic
