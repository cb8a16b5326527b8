#include "transport/reply_queue.h"

#include <span>
#include <utility>

#include "transport/psn.h"

namespace fauxnic {

void ReplyQueue::Push(const Reply& reply) {
  if (replies_.empty() && in_pipeline_ == 0 && reply.is_ack() && !reply.failure) {
    return context_.owner.SendReply(PacketFor(reply));
  }
  if (!reply.is_ack() || replies_.empty() || !replies_.back().is_ack()) {
    replies_.Push(reply);
  } else if (PsnAhead(reply.psn, replies_.back().psn) > 0) {
    replies_.back() = reply;
  }
  Dispatch();
}

void ReplyQueue::ForgetFrom(uint32_t psn) {
  bool at_front = true;
  replies_.EraseIf([&](const Reply& reply) {
    const uint32_t last_psn = reply.psn + context_.connection.PacketsFor(reply.source.length) - 1;
    const bool stale = PsnAhead(last_psn, psn) >= 0 && !reply.failure;
    if (stale && reply.holds_read_slot) --read_slots_used_;
    if (std::exchange(at_front, false) && stale) responses_made_ = 0;
    return stale;
  });
}

bool ReplyQueue::TakeReadSlot() {
  if (read_slots_used_ >= context_.connection.max_reads_in) return false;
  ++read_slots_used_;
  return true;
}

void ReplyQueue::Dispatch() {
  while (!replies_.empty() && in_pipeline_ == 0 &&
         replies_.front().kind != PacketKind::kReadResponse) {
    const std::optional<ResponderAlarm> failure = replies_.front().failure;
    context_.owner.SendReply(PopShortReply());
    if (failure) {
      context_.owner.OnResponderFailed(*failure);
      return;
    }
  }
  if (!replies_.empty()) context_.owner.WakeResponder();
}

PacketPtr ReplyQueue::NextPacket() {
  // A failure waits for the pipeline to empty, since failing discards what is in it.
  if (replies_.empty() || replies_.front().failure) return nullptr;
  const bool read = replies_.front().kind == PacketKind::kReadResponse;
  PacketPtr packet = read ? NextReadResponse() : PopShortReply();
  if (packet) ++in_pipeline_;
  return packet;
}

PacketPtr ReplyQueue::NextReadResponse() {
  const Reply& read = replies_.front();
  const uint64_t offset = uint64_t{responses_made_} * context_.connection.mtu;
  const Opcode opcode = {.kind = PacketKind::kReadResponse,
                         .first = responses_made_ == 0,
                         .last = offset + context_.connection.mtu >= read.source.length};
  PacketPtr packet = context_.NewPacket(opcode, WrapPsn(read.psn + responses_made_));
  if (opcode.has_ack_header()) {
    packet->syndrome = read.syndrome;
    packet->msn = read.msn;
  }
  packet->payload_size = context_.connection.PayloadAt(offset, read.source.length);
  if ((read.queue && !context_.owner.SelectQueue(*read.queue)) ||
      !context_.memory.Load({std::span(&read.source, 1), offset, Access::kRemoteRead}, *packet)) {
    FailAt(packet->psn, syndrome::kRemoteAccessError, ResponderAlarm::kAccessViolation);
    return nullptr;
  }
  ++responses_made_;
  if (opcode.last) DropFront();
  return packet;
}

PacketPtr ReplyQueue::PopShortReply() {
  PacketPtr packet = PacketFor(replies_.front());
  DropFront();
  return packet;
}

PacketPtr ReplyQueue::PacketFor(const Reply& reply) {
  PacketPtr packet = context_.NewPacket({.kind = reply.kind}, reply.psn);
  packet->syndrome = reply.syndrome;
  const bool selective_nak = reply.syndrome == syndrome::kSequenceError &&
                             context_.connection.recovery == Recovery::kSelectiveRepeat;
  packet->msn = selective_nak ? reply.held_psn : reply.msn;
  packet->atomic_value = reply.original_value;
  if (reply.is_ack()) {
    ++context_.counters.acks_sent;
  } else if (syndrome::IsReceiverNotReady(reply.syndrome)) {
    ++context_.counters.rnr_naks_sent;
  } else if (reply.kind == PacketKind::kAcknowledge) {
    ++context_.counters.naks_sent;
  }
  return packet;
}

void ReplyQueue::DropFront() {
  if (replies_.front().holds_read_slot) --read_slots_used_;
  replies_.DropFront();
  responses_made_ = 0;
}

void ReplyQueue::OnDeparture(const Packet& /*packet*/) {
  if (--in_pipeline_ == 0) Dispatch();
}

void ReplyQueue::OnLoadFault(const Packet& packet) {
  in_pipeline_ = 0;
  FailAt(packet.psn, syndrome::kRemoteOperationError, ResponderAlarm::kFatal);
}

void ReplyQueue::FailAt(uint32_t psn, uint8_t code, ResponderAlarm alarm) {
  while (!replies_.empty()) DropFront();
  Push({.syndrome = code, .psn = psn, .failure = alarm});
}

}  // namespace fauxnic
