#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <fauxnic/units.h>

namespace fauxnic {

// Absent means unlimited.
struct Allowance {
  std::optional<Rate> rate;              // Of whole frames.
  std::optional<uint64_t> window_bytes;  // Of payload. One packet may always go.
};

// What a switch said of a port, as a packet left through it.
struct HopReport {
  Time time{};
  Rate link_rate;
  uint64_t queue_bytes = 0;
  uint32_t bytes_sent = 0;  // Before that packet. It wraps.
  uint32_t port = 0;        // Unique in the network.
};

// An acknowledgement that covers something new. Packets are numbered in order, without wrapping.
struct AckSample {
  uint64_t packets = 0;       // How many are newly covered.
  uint64_t bytes = 0;         // Their payload.
  uint64_t acknowledged = 0;  // All before this one are.
  uint64_t next_to_send = 0;  // When `acknowledged` passes it, a round trip is over.
  // From the last bit leaving the port. Absent for a packet that may have been resent.
  std::optional<Time> round_trip = {};
  uint32_t switches = 0;
  std::span<const HopReport> telemetry = {};
};

// Decides how fast one queue pair may send. The pacer enforces the rate, from the next packet on,
// and the transport the window. There are no timers: what is periodic catches up with `now`.
class CongestionControl {
 public:
  struct Context {
    Rate port_rate;
    uint32_t mtu = 0;
    Time base_round_trip{};  // Of the network's longest path, when idle.
  };

  // What it needs from the network and the peer.
  struct Signals {
    // The peer answers ECN marks with notices, at least this far apart.
    std::optional<Time> notice_interval = {};
    bool every_ack = false;  // Each packet is acknowledged, not just some.
    bool telemetry = false;  // It implies every_ack.
  };

  virtual ~CongestionControl() = default;

  virtual Signals signals() const = 0;
  virtual Allowance allowance() const = 0;

  virtual void OnSent(Time /*now*/, uint32_t /*wire_bytes*/) {}
  virtual void OnAck(Time /*now*/, const AckSample& /*sample*/) {}
  virtual void OnCongestionNotice(Time /*now*/) {}
  virtual void OnLoss(Time /*now*/, bool /*timed_out*/) {}
};

}  // namespace fauxnic
