#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/address.h"
#include "core/port.h"
#include "core/simulation.h"
#include "sim/fabric/config.h"

namespace fauxnic::systemc {

// The cable that leaves a NIC.
class Wire {
 public:
  virtual ~Wire() = default;

  // Returns the platform's time, once that is no earlier than the model's.
  virtual Time AwaitPlatform() = 0;

  // `arrival` is when the last bit reaches the far end.
  virtual void Carry(std::vector<std::byte> frame, Time arrival) = 0;
};

// Turns a NIC's packets and pauses into Ethernet frames, and back.
class EthernetPort final : public Port {
 public:
  EthernetPort(Simulation& simulation, HostId host, const Config& config, Wire& wire);

  // Apart from construction because a NIC and its port need each other.
  void ConnectTo(Endpoint& nic) { nic_ = &nic; }

  Rate rate() const override { return rate_; }
  Time Send(PacketPtr packet) override;
  std::optional<uint64_t> pause_headroom() const override { return headroom_; }
  void SendPause(Priorities priorities, bool paused) override;

  // Returns what the model must do when the frame has arrived, or nothing if it is not a sound
  // RoCEv2 or PFC frame. This has no effect on the model, so it can be called at any time.
  std::optional<std::function<void()>> Parse(std::span<const std::byte> frame);

 private:
  void Emit(std::vector<std::byte> frame, Time arrival);
  void ObeyPause(uint8_t priority, uint16_t quanta);
  Time LengthOfPause(uint16_t quanta) const;

  Simulation& simulation_;
  MacAddress address_;
  Rate rate_;
  Time delay_;
  std::optional<uint64_t> headroom_;
  Wire& wire_;
  Endpoint* nic_ = nullptr;
  Time free_at_{};
  Time last_arrival_{};
  Priorities pausing_ = 0;  // What the neighbour has been asked to hold.
  Timer pause_renewal_;
  std::deque<Timer> pause_ends_;  // By priority.
};

}  // namespace fauxnic::systemc
