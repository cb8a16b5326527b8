#include "transport/message_assembler.h"

#include <span>

#include <absl/strings/str_cat.h>

#include "transport/roce_codec.h"

namespace fauxnic {

Verdict MessageAssembler::Accept(PacketPtr& packet) {
  const Opcode opcode = OpcodeOf(*packet);
  const bool send = opcode.kind == PacketKind::kSend;
  if (const Verdict shape = CheckShape(*packet, opcode); shape != Verdict::kAccepted) return shape;
  if (send || opcode.immediate) {
    if (const Verdict claim = ClaimReceive(); claim != Verdict::kAccepted) return claim;
  }

  Arrival arrival{.operation = send ? Operation::kSend : Operation::kWrite,
                  .solicited = packet->solicited,
                  .over_ipv4 = packet->route.source.is_ipv4(),
                  .source_qp = packet->source_qp};
  if (opcode.immediate) arrival.immediate = packet->immediate;
  if (opcode.invalidate) arrival.invalidated_key = packet->remote_key;
  if (opcode.first) {
    // What would never be sent again is taken all the same, and its store waits for the pages.
    if (!PageIn(*packet, opcode) && IsReliable(context_.connection.service)) {
      return Verdict::kNotReady;
    }
    stored_ = 0;
  }
  const Verdict verdict = send ? StoreSend(packet) : StoreWrite(packet, opcode);
  if (verdict != Verdict::kAccepted) return verdict;
  if (opcode.invalidate && !context_.memory.Invalidate(arrival.invalidated_key, true)) {
    return Verdict::kBadInvalidation;
  }

  in_progress_ = opcode.last ? PacketKind::kUnknown : opcode.kind;
  if (opcode.last) ++context_.counters.requests_executed;
  if (opcode.last && (send || opcode.immediate)) {
    arrival.length = static_cast<uint32_t>(stored_);
    arrival_ = arrival;
    holds_receive_ = false;
  }
  return Verdict::kAccepted;
}

// Every packet but the last is full, and only a message of one packet may be empty.
Verdict MessageAssembler::CheckShape(const Packet& packet, Opcode opcode) const {
  if (in_progress_ != (opcode.first ? PacketKind::kUnknown : opcode.kind)) {
    return Verdict::kOpcodeOutOfOrder;
  }
  const uint32_t mtu = context_.connection.mtu;
  const uint32_t least_if_last = opcode.first ? 0 : 1;
  if (packet.payload_size < (opcode.last ? least_if_last : mtu) || packet.payload_size > mtu) {
    return Verdict::kBadLength;
  }
  if (opcode.kind == PacketKind::kWrite &&
      !context_.connection.remote_rights.Allow(Access::kRemoteWrite)) {
    return Verdict::kNotEnabled;
  }
  return Verdict::kAccepted;
}

Verdict MessageAssembler::ClaimReceive() {
  holds_receive_ = holds_receive_ || receives_.Claim();
  if (!holds_receive_) return Verdict::kNotReady;
  const ReceiveRequest& receive = receives_.newest_claim();
  if (!receive.malformed && !receive.doom) return Verdict::kAccepted;
  context_.owner.OnTrouble(receive.doom ? "an injected fault chose the receive"
                                        : "the receive's entry makes no sense");
  return Verdict::kReceiveMalformed;
}

// One fault serves a whole message. A long send doesn't tell its length, so it takes all its room.
bool MessageAssembler::PageIn(const Packet& first, Opcode opcode) {
  if (opcode.kind == PacketKind::kWrite) {
    const Segment target = {first.remote_address, first.remote_length, first.remote_key};
    return context_.memory.PageIn(std::span(&target, 1), target.length, Access::kRemoteWrite);
  }
  const bool datagram = context_.connection.service == Service::kDatagram;
  const uint64_t length =
      opcode.last ? first.payload_size + (datagram ? kRouteHeaderSize : 0) : kMaxMessageSize;
  return context_.memory.PageIn(receives_.newest_claim().segments, length, Access::kLocalWrite);
}

Verdict MessageAssembler::StoreSend(PacketPtr& packet) {
  const ReceiveRequest& receive = receives_.newest_claim();
  const bool datagram = context_.connection.service == Service::kDatagram;
  const uint64_t offset = datagram ? kRouteHeaderSize : stored_;
  const uint64_t end = offset + packet->payload_size;
  if (end > receive.length || end > kMaxMessageSize) {
    context_.owner.OnTrouble(absl::StrCat(
        "the receive has room for ", receive.length, " bytes, and the message needs ",
        OpcodeOf(*packet).last ? "" : "over ", end, datagram ? " with its route header" : ""));
    return Verdict::kReceiveTooShort;
  }

  if (datagram) {
    PacketPtr header = context_.simulation.packets.New();
    context_.simulation.packets.SetPayload(*header, EncodeRouteHeader(*packet));
    if (!context_.memory.Store({receive.segments, 0, Access::kLocalWrite}, std::move(header))) {
      return Verdict::kReceiveInaccessible;
    }
  }
  if (!context_.memory.Store({receive.segments, offset, Access::kLocalWrite}, std::move(packet))) {
    return Verdict::kReceiveInaccessible;
  }
  stored_ = end;
  return Verdict::kAccepted;
}

Verdict MessageAssembler::StoreWrite(PacketPtr& packet, Opcode opcode) {
  if (opcode.first) {
    write_target_ = {packet->remote_address, packet->remote_length, packet->remote_key};
  }
  const uint64_t end = stored_ + packet->payload_size;
  if (opcode.last ? end != write_target_.length : end >= write_target_.length) {
    return Verdict::kBadLength;
  }
  // The whole range, so that a write that overruns its region changes nothing.
  if (!context_.memory.Permits(write_target_, Access::kRemoteWrite) ||
      !context_.memory.Store({std::span(&write_target_, 1), stored_, Access::kRemoteWrite},
                             std::move(packet))) {
    return Verdict::kAccessDenied;
  }
  stored_ = end;
  return Verdict::kAccepted;
}

}  // namespace fauxnic
