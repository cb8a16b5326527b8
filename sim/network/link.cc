#include "sim/network/link.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace fauxnic {
namespace {

constexpr uint32_t kPauseFrameSize = 84;
constexpr uint32_t kLargestOverhead = 128;  // IPv6, and a write's headers with an immediate.

// It travels as an event's argument.
struct PauseFrame {
  LinkId link;  // That is to stop or go on.
  Priorities priorities;
  uint8_t paused;
  uint32_t no_address = 1U << 31;  // So that the processor refuses the queue's prefetch at once.
};

uint32_t WholeByteTimeAt(Rate rate) {
  const uint64_t picoseconds = rate.TimeFor(1).count();
  const bool whole = picoseconds * rate.bits_per_second() == 8 * std::pico::den;
  return whole && picoseconds <= UINT32_MAX ? picoseconds : 0;
}

}  // namespace

// The pause waits for one frame and crosses the cable. The neighbour finishes another, which comes
// back. One more is the frame that passed the threshold.
uint64_t HeadroomFor(const Cable& cable, Time switch_delay, uint32_t mtu) {
  const std::chrono::duration<double> round_trip = (2 * cable.delay) + switch_delay;
  const double in_flight =
      std::ceil(round_trip.count() * static_cast<double>(cable.rate.bits_per_second()) / 8);
  return static_cast<uint64_t>(in_flight) + (3 * (mtu + kLargestOverhead)) + kPauseFrameSize;
}

Cabling::Cabling(Simulation& model, const Topology& shape, Time forwarding_delay)
    : simulation(model), topology(shape), switch_delay(forwarding_delay) {
  losses.reserve(topology.link_count());
  for (uint32_t link = 0; link < topology.link_count(); ++link) {
    losses.emplace_back(simulation.seed, "link", link);
  }
}

void Cabling::OnEvent(uintptr_t pause) {
  const auto frame = std::bit_cast<PauseFrame>(pause);
  stations[frame.link]->OnPause(frame.priorities, frame.paused != 0);
}

Link::Link(Cabling& cabling, LinkId id)
    : cabling_(cabling),
      rate_(cabling.topology.CableOf(id).rate),
      delay_(cabling.topology.CableOf(id).delay),
      byte_ps_(WholeByteTimeAt(rate_)),
      id_(id),
      to_host_(cabling.topology.SourceOf(Reverse(id)) < cabling.topology.hosts),
      lossy_(cabling.topology.CableOf(id).loss > 0) {
  if (!to_host_) delay_ += cabling.switch_delay;
}

[[gnu::noinline]] void Link::SendAtRisk(Packet* sent) {
  PacketPtr packet(sent);
  Simulation& simulation = cabling_.simulation;
  const PacketFate fate = simulation.decisions != nullptr
                              ? simulation.decisions->FateOf(simulation.now(), *packet)
                              : PacketFate{};
  if (fate.lost || (lossy_ && cabling_.losses[id_].Chance(cabling_.topology.CableOf(id_).loss))) {
    simulation.Drop(*packet, fate.reason);
    return;
  }
  const Time arrival = free_at_ + delay_;
  if (fate.duplicated) Deliver(arrival, simulation.packets.Clone(*packet).release());
  if (packet->damaged_bit == 0) packet->damaged_bit = fate.damaged_bit;
  Deliver(arrival + fate.extra_delay, packet.release());
}

void Link::SendPause(Priorities priorities, bool paused) {
  Simulation& simulation = cabling_.simulation;
  simulation.Emit(event::PauseSent{Reverse(id_), priorities, paused});
  const Time sent = std::max(free_at_, simulation.now()) + rate_.TimeFor(kPauseFrameSize);
  const PauseFrame frame = {Reverse(id_), priorities, static_cast<uint8_t>(paused)};
  const Time on_cable = to_host_ ? delay_ : delay_ - cabling_.switch_delay;
  simulation.events.Schedule(sent + on_cable, cabling_, std::bit_cast<uintptr_t>(frame));
}

}  // namespace fauxnic
