#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/fifo.h"
#include "core/observer.h"
#include "sim/report/latency_ledger.h"

namespace fauxnic {

// What LatencyLedger does for one queue pair, for all of a model's jetties at once: their packets
// are numbered by their channels, and their requests end in any order. It takes only their events.
class JettyLedger {
 public:
  struct Request {
    QpId qp;
    uint64_t position = 0;
    uint64_t ordinal = 0;  // How many its queue or tributary had been given before.
  };

  void OnCreated(const QpId& qp) { queues_[qp.serial].qp = qp; }
  void OnReset(const QpId& qp);
  void OnDestroyed(const QpId& qp) { queues_.erase(qp.serial); }
  bool Follows(const QpId& qp) const { return queues_.contains(qp.serial); }

  // Each of these gives the requests that its event is about, as far as they are known.
  std::optional<Request> On(const event::SendPosted& event);
  void On(const event::RequestPacketLeaving& event) { leaving_ = event; }
  std::optional<Request> On(const event::PacketSent& event);
  void On(const event::RequestAnswered& event) { answered_.push_back(event); }
  std::span<const Request> On(const event::PacketReceived& event);
  std::optional<Request> OwnerOf(const Packet& packet);
  std::optional<Request> On(Time now, const event::SendCompleted& event, LatencyCharges& charges);

 private:
  struct Message : LatencyCharges {
    Request request;
    bool repaired = false;  // Some of it was sent again.
  };
  struct Queue {
    QpId qp;
    uint64_t posted = 0;
    Time last_sent_at{};                             // When its latest message finished leaving.
    std::unordered_map<uint64_t, Message> messages;  // By position.
  };
  // Whose each packet in a channel's window is.
  struct Window {
    uint32_t floor = 0;
    Fifo<event::RequestPacketLeaving> owners;
  };

  Message* Find(const QpId& qp, uint64_t position);
  Message* Find(HostId from, HostId to, uint32_t psn);
  Message* Find(const Packet& packet);
  void Number(const Packet& packet, const event::RequestPacketLeaving& owner);

  std::unordered_map<uint32_t, Queue> queues_;    // By serial number.
  std::unordered_map<uint64_t, Window> windows_;  // By their two hosts.
  std::optional<event::RequestPacketLeaving> leaving_;
  std::vector<event::RequestAnswered> answered_;
  std::vector<Request> concerned_;
};

}  // namespace fauxnic
