#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "core/packet.h"
#include "transport/connection.h"
#include "transport/verdict.h"
#include "transport/work.h"

namespace fauxnic {

// Checks the packets of sends and writes, which it is given in order, and stores their payloads.
class MessageAssembler {
 public:
  MessageAssembler(const TransportContext& context, ReceiveWork& receives)
      : context_(context), receives_(receives) {}

  // May take the packet. After kNotReady the same PSN may be tried again.
  Verdict Accept(PacketPtr& packet);

  // The completion that the accepted packet calls for, if it ended a message with a receive.
  bool has_arrival() const { return arrival_.has_value(); }
  std::optional<Arrival> TakeArrival() { return std::exchange(arrival_, std::nullopt); }

  // Forgets an unfinished message. A receive that it took serves the next one.
  void Abandon() { in_progress_ = PacketKind::kUnknown; }

  bool in_message() const { return in_progress_ != PacketKind::kUnknown; }
  bool holds_receive() const { return holds_receive_; }

 private:
  Verdict CheckShape(const Packet& packet, Opcode opcode) const;
  Verdict ClaimReceive();
  bool PageIn(const Packet& first, Opcode opcode);
  Verdict StoreSend(PacketPtr& packet);
  Verdict StoreWrite(PacketPtr& packet, Opcode opcode);

  const TransportContext& context_;
  ReceiveWork& receives_;
  PacketKind in_progress_ = PacketKind::kUnknown;
  bool holds_receive_ = false;
  uint64_t stored_ = 0;  // Bytes of the current message.
  Segment write_target_;
  std::optional<Arrival> arrival_;
};

}  // namespace fauxnic
