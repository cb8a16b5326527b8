#pragma once

#include <cstdint>
#include <vector>

#include "core/event_queue.h"
#include "core/port.h"
#include "core/random.h"
#include "core/simulation.h"
#include "sim/network/topology.h"

namespace fauxnic {

// A host's or a switch's end of a cable. Its events are the packets whose paths name its link: a
// switch is to send them on it, and a host has received them.
class Station : public EventHandler {
 public:
  virtual void OnPause(Priorities priorities, bool paused) = 0;

 protected:
  static PacketPtr PacketIn(uintptr_t argument) {
    return PacketPtr(reinterpret_cast<Packet*>(argument));
  }
};

// What all links share. Its events are the pause frames that arrive.
struct Cabling final : EventHandler {
  Cabling(Simulation& model, const Topology& shape, Time forwarding_delay);

  void OnEvent(uintptr_t pause) override;

  Simulation& simulation;
  std::vector<Station*> stations;  // By their links.
  const Topology& topology;
  Time switch_delay;
  std::vector<RandomStream> losses;
};

// The most that can arrive on a cable after its receiver has decided to pause it.
uint64_t HeadroomFor(const Cable& cable, Time switch_delay, uint32_t mtu);

// One direction of a cable. It is where packets are lost, doubled, delayed and damaged.
class Link {
 public:
  Link(Cabling& cabling, LinkId id);

  LinkId id() const { return id_; }
  Rate rate() const { return rate_; }
  Time free_at() const { return free_at_; }
  Cabling& cabling() const { return cabling_; }

  // Starts now, towards the next station of its path.
  void Send(PacketPtr packet) {
    Occupy(*packet);
    ++packet->hop;
    if (lossy_ || cabling_.simulation.decisions != nullptr) {
      SendAtRisk(packet.release());
    } else {
      Deliver(free_at_ + delay_, packet.release());
    }
  }

  // Takes the packet's time, and no more.
  void Occupy(const Packet& packet) {
    free_at_ = cabling_.simulation.now() + (byte_ps_ != 0 ? packet.wire_size * Time(byte_ps_)
                                                          : rate_.TimeFor(packet.wire_size));
  }

  // A pause frame waits only for the packet that is leaving, and is never lost.
  void SendPause(Priorities priorities, bool paused);

 private:
  void Deliver(Time arrival, Packet* packet) {
    cabling_.simulation.events.Schedule(arrival, *cabling_.stations[packet->path[packet->hop]],
                                        reinterpret_cast<uintptr_t>(packet), to_host_);
  }
  void SendAtRisk(Packet* sent);

  Cabling& cabling_;
  Rate rate_;
  Time
      delay_;  // A switch's forwarding delay is the same for every packet, so its input carries it.
  Time free_at_{};
  uint32_t byte_ps_;  // Spares a division, at a rate where it is whole. Otherwise 0.
  LinkId id_;
  bool to_host_;
  bool lossy_;
};

}  // namespace fauxnic
