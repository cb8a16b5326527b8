#pragma once

#include <cstdint>
#include <vector>

#include "core/decisions.h"
#include "core/event_queue.h"
#include "core/observer.h"
#include "core/packet.h"

namespace fauxnic {

// What the components of one model share, in place of globals. It must outlive them.
struct Simulation {
  explicit Simulation(uint64_t random_seed = 1) : seed(random_seed) {}

  Time now() const { return events.now(); }

  template <typename Event>
  void Emit(const Event& event) const {
    for (Observer* observer : observers) observer->On(now(), event);
  }

  [[gnu::cold, gnu::noinline]] void Drop(const Packet& packet, DropReason reason) const {
    Emit(event::PacketDropped{.reason = reason, .packet = packet});
  }

  Time LagOf(Latitude::Lag what, uint64_t where = 0) const {
    return latitude != nullptr ? latitude->LagOf(what, where, now()) : Time::zero();
  }

  uint64_t seed;
  uint32_t queue_pairs_made = 0;
  PacketPool packets;
  EventQueue events;
  std::vector<Observer*> observers;
  Decisions* decisions = nullptr;  // Null in a world without faults.
  WorkDecisions* work_decisions = nullptr;
  Latitude* latitude = nullptr;  // Null where hardware is as prompt and orderly as it can be.
};

}  // namespace fauxnic
