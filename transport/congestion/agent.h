#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <fauxnic/congestion_control.h>

#include "core/fifo.h"
#include "core/packet.h"
#include "transport/connection.h"

namespace fauxnic {

// Stands between a queue pair's packets and its congestion control. As a sender it turns packets
// into signals, and as a receiver it gives the peer the signals that it would want itself.
class CongestionAgent {
 public:
  // `switches` is the most on any path, which is the room that telemetry needs.
  CongestionAgent(std::unique_ptr<CongestionControl> control, Rate port_rate, uint32_t switches);

  CongestionControl& control() { return *control_; }
  bool wants_every_ack() const { return signals_.every_ack || signals_.telemetry; }

  // For each packet that the pacer pulls.
  void Prepare(Packet& packet) const;

  // These are for an RC requester, whose sequences never wrap.
  void OnDeparture(Time now, const Packet& packet, uint64_t sequence);
  // `sample` has its counts, and gets the rest from the packet.
  void OnAck(Time now, const Packet& packet, AckSample sample);
  uint64_t acknowledged() const { return acknowledged_; }

  // For each packet that is accepted. Returns whether its sender is due a notice.
  bool OnArrival(Time now, Packet& packet);
  static PacketPtr NoticeOf(const Packet& marked, const TransportContext& context);
  // Puts the latest telemetry on an acknowledgement.
  void Echo(Packet& reply);

 private:
  struct Departure {
    uint64_t sequence = 0;
    Time time{};
  };

  std::unique_ptr<CongestionControl> control_;
  CongestionControl::Signals signals_;
  Rate port_rate_;
  uint32_t switches_;

  Fifo<Departure> departures_;
  uint64_t acknowledged_ = 0;
  Time next_notice_at_{};
  TelemetryPtr to_echo_;
};

}  // namespace fauxnic
