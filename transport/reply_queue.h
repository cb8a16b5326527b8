#pragma once

#include <cstdint>
#include <optional>

#include "core/fifo.h"
#include "transport/connection.h"
#include "transport/flow.h"
#include "transport/syndrome.h"
#include "transport/work.h"

namespace fauxnic {

struct Reply {
  bool is_ack() const { return kind == PacketKind::kAcknowledge && syndrome::IsAck(syndrome); }

  PacketKind kind = PacketKind::kAcknowledge;
  uint8_t syndrome = syndrome::kAck;
  bool holds_read_slot = false;  // It counts against the responder's read depth.
  uint32_t psn = 0;
  uint32_t msn = 0;
  uint32_t held_psn = 0;  // A selective NAK sends it in place of the MSN.
  uint64_t original_value = 0;
  Segment source = {};                                   // Of a read,
  std::optional<uint32_t> queue = std::nullopt;          // and under XRC, whose memory that is.
  std::optional<ResponderAlarm> failure = std::nullopt;  // Sending it ends the connection.
};

// An RC responder's replies, in order. An ACK that overtook a read response would tell the
// requester that the response was lost, so only when none is waiting does it skip the pacer.
class ReplyQueue final : public Flow {
 public:
  explicit ReplyQueue(const TransportContext& context) : context_(context) {}

  void Push(const Reply& reply);

  // The requester has gone back to `psn`, and will ask again for everything from there on.
  void ForgetFrom(uint32_t psn);

  // A slot is taken when its request arrives, and freed here with its last response.
  bool TakeReadSlot();

  PacketPtr NextPacket() override;
  void OnDeparture(const Packet& packet) override;
  void OnLoadFault(const Packet& packet) override;

 private:
  void Dispatch();
  PacketPtr NextReadResponse();
  PacketPtr PopShortReply();
  PacketPtr PacketFor(const Reply& reply);  // Of one without payload.
  void DropFront();
  void FailAt(uint32_t psn, uint8_t code, ResponderAlarm alarm);

  const TransportContext& context_;
  Fifo<Reply> replies_;
  uint32_t responses_made_ = 0;  // For the read at the front.
  uint32_t in_pipeline_ = 0;     // Pulled by the pacer, and yet to depart.
  uint32_t read_slots_used_ = 0;
};

}  // namespace fauxnic
