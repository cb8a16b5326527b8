#pragma once

#include "core/delay_line.h"
#include "core/port.h"
#include "core/simulation.h"

namespace fauxnic {

// One direction of a cable. It is where packets are lost, doubled, delayed and damaged.
class Link final : public Port {
 public:
  Link(Simulation& simulation, Rate rate, Time delay);

  // Apart from construction because the two ends of a cable need each other.
  void ConnectTo(Endpoint& far_end) { far_end_ = &far_end; }

  Rate rate() const override { return rate_; }
  Time Send(PacketPtr packet) override;

  // A pause frame goes ahead of any queue, and is never lost.
  void SendPause(bool paused);

 private:
  void Inflict(const PacketFate& fate, Time arrival, PacketPtr packet);

  Simulation& simulation_;
  Rate rate_;
  Time delay_;
  Endpoint* far_end_ = nullptr;
  DelayLine<PacketPtr> packets_;
  DelayLine<bool> pauses_;
};

}  // namespace fauxnic
