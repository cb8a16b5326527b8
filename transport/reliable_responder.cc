#include "transport/reliable_responder.h"

#include <span>
#include <utility>

#include "transport/psn.h"

namespace fauxnic {
namespace {

Segment ReadSourceOf(const Packet& packet) {
  return {packet.remote_address, packet.remote_length, packet.remote_key};
}

std::optional<uint32_t> QueueNamedBy(const Packet& packet) {
  if (ServiceOf(packet) != Service::kExtended) return std::nullopt;
  return packet.remote_srq;
}

}  // namespace

void ReliableResponder::OnRequest(PacketPtr packet) {
  if (refusing_) return;
  const int32_t ahead = PsnAhead(packet->psn, expected_psn_);
  if (ahead > 0 && selective()) {
    Hold(std::move(packet));
  } else if (ahead > 0) {
    OnGap(*packet);
  } else if (ahead < 0) {
    OnDuplicate(*packet);
  } else {
    OnExpected(std::move(packet));
    if (held_) ExecuteHeld();
  }
}

void ReliableResponder::OnGap(const Packet& packet) {
  ++context_.counters.out_of_sequence;
  context_.simulation.Drop(packet, DropReason::kOutOfSequence);
  if (std::exchange(nak_outstanding_, true)) return;
  Defer(expected_psn_).reply.syndrome = syndrome::kSequenceError;
}

void ReliableResponder::Hold(PacketPtr packet) {
  ++context_.counters.out_of_sequence;
  if (!held_) held_ = std::make_unique<ReorderBuffer>();
  const uint32_t psn = packet->psn;
  if (!held_->Hold(packet, expected_psn_)) {
    context_.simulation.Drop(*packet, DropReason::kOutOfSequence);
    return;
  }
  if (nak_outstanding_) return;  // After an RNR NAK the requester goes back anyway.
  Reply& nak = Defer(expected_psn_).reply;
  nak.syndrome = syndrome::kSequenceError;
  nak.held_psn = psn;
}

// A read is executed again, an atomic is answered from memory, and the rest is only acknowledged.
void ReliableResponder::OnDuplicate(const Packet& packet) {
  ++context_.counters.duplicate_requests;
  // Repeating a fetch cancels the replies behind it, which only a requester that has gone back asks
  // for again. Under selective repeat it says so with this bit.
  if (selective() && !packet.ack_request) return;
  const Opcode opcode = OpcodeOf(packet);
  const auto repeat = [&](PacketKind kind) -> Reply& {
    Step& step = Defer(packet.psn);
    step.repeats_fetch = true;
    step.reply.kind = kind;
    return step.reply;
  };

  if (opcode.kind == PacketKind::kReadRequest) {
    const uint32_t responses = context_.connection.PacketsFor(packet.remote_length);
    const bool was_executed = responses <= WrapPsn(expected_psn_ - packet.psn);
    if (!was_executed || !context_.connection.remote_rights.Allow(Access::kRemoteRead)) return;
    Reply& reply = repeat(PacketKind::kReadResponse);
    reply.source = ReadSourceOf(packet);
    reply.queue = QueueNamedBy(packet);
  } else if (opcode.kind == PacketKind::kAtomicWrite) {
    repeat(PacketKind::kReadResponse);
  } else if (opcode.is_atomic()) {
    for (size_t i = atomic_results_.size(); i-- > 0;) {
      if (atomic_results_[i].psn != packet.psn) continue;
      repeat(PacketKind::kAtomicAcknowledge).original_value = atomic_results_[i].original_value;
      return;
    }
  } else if (packet.ack_request) {
    // A PSN from before the connection's first was never executed, and mustn't seem to have been.
    const bool was_executed = WrapPsn(expected_psn_ - packet.psn) <= executed_;
    Defer(was_executed ? packet.psn : WrapPsn(expected_psn_ - 1));
  }
}

void ReliableResponder::OnExpected(PacketPtr packet) {
  const Verdict verdict = Execute(packet);
  nak_outstanding_ = verdict != Verdict::kAccepted;
  if (verdict == Verdict::kNotReady) {
    Defer(expected_psn_).reply.syndrome =
        syndrome::ReceiverNotReady(context_.connection.min_rnr_timer);
  } else if (verdict != Verdict::kAccepted) {
    const Outcome refusal = Refuse(verdict);
    Defer(expected_psn_).outcome = refusal;
  }
}

void ReliableResponder::ExecuteHeld() {
  while (!nak_outstanding_) {
    PacketPtr packet = held_->Take(expected_psn_);
    if (!packet) return;
    OnExpected(std::move(packet));
  }
}

Verdict ReliableResponder::Execute(PacketPtr& packet) {
  if (const std::optional<uint32_t> queue = QueueNamedBy(*packet)) {
    if (!assembler_.in_message()) queue_ = *queue;
    if (*queue != queue_ || !context_.owner.SelectQueue(queue_)) return Verdict::kNoSuchQueue;
  }
  const Opcode opcode = OpcodeOf(*packet);
  if (opcode.kind == PacketKind::kSend || opcode.kind == PacketKind::kWrite) {
    return ExecuteMessage(packet);
  }
  if (!opcode.awaits_response() || assembler_.in_message()) return Verdict::kOpcodeOutOfOrder;
  if (opcode.kind == PacketKind::kAtomicWrite) return ExecuteAtomicWrite(packet);
  return opcode.is_atomic() ? ExecuteAtomic(*packet) : ExecuteRead(*packet);
}

Verdict ReliableResponder::ExecuteMessage(PacketPtr& packet) {
  const uint32_t psn = packet->psn;
  const bool last = OpcodeOf(*packet).last;
  const bool wants_reply = last || packet->ack_request;
  const Verdict verdict = assembler_.Accept(packet);
  if (verdict != Verdict::kAccepted) return verdict;
  Executed(1, last);
  if (!wants_reply) return verdict;
  Step& step = Defer(psn);
  if (assembler_.has_arrival()) step.outcome.arrival = assembler_.TakeArrival();
  return verdict;
}

Verdict ReliableResponder::ExecuteRead(const Packet& packet) {
  const Segment source = ReadSourceOf(packet);
  if (source.length > kMaxMessageSize) return Verdict::kBadLength;
  const Verdict verdict = CheckFetch(source, Access::kRemoteRead);
  if (verdict != Verdict::kAccepted) return verdict;

  ++context_.counters.requests_executed;
  Executed(context_.connection.PacketsFor(source.length), true);
  Reply& reply = DeferResponse(PacketKind::kReadResponse, packet.psn);
  reply.source = source;
  reply.queue = QueueNamedBy(packet);
  return verdict;
}

Verdict ReliableResponder::ExecuteAtomic(const Packet& packet) {
  const Segment word = {packet.remote_address, kAtomicSize, packet.remote_key};
  if (word.address % kAtomicSize != 0) return Verdict::kMisaligned;
  const Verdict verdict = CheckFetch(word, Access::kRemoteAtomic);
  if (verdict != Verdict::kAccepted) return verdict;

  AtomicUpdate update{.swap_or_add = packet.swap_or_add, .compare = std::nullopt};
  if (OpcodeOf(packet).kind == PacketKind::kCompareSwap) update.compare = packet.atomic_value;
  const std::optional<uint64_t> original = context_.memory.Update(word, update);
  if (!original) return Verdict::kMemoryFault;

  if (atomic_results_.size() >= context_.connection.max_reads_in) atomic_results_.DropFront();
  atomic_results_.Push({.psn = packet.psn, .original_value = *original});
  ++context_.counters.requests_executed;
  Executed(1, true);
  DeferResponse(PacketKind::kAtomicAcknowledge, packet.psn).original_value = *original;
  return verdict;
}

// It is answered like a read of nothing.
Verdict ReliableResponder::ExecuteAtomicWrite(PacketPtr& packet) {
  const Segment word = {packet->remote_address, packet->remote_length, packet->remote_key};
  if (word.length != kAtomicSize || packet->payload_size != kAtomicSize) return Verdict::kBadLength;
  if (word.address % kAtomicSize != 0) return Verdict::kMisaligned;
  const Verdict verdict = CheckFetch(word, Access::kRemoteWrite);
  if (verdict != Verdict::kAccepted) return verdict;

  const uint32_t psn = packet->psn;
  context_.memory.Store({std::span(&word, 1), 0, Access::kRemoteWrite}, std::move(packet));
  ++context_.counters.requests_executed;
  Executed(1, true);
  DeferResponse(PacketKind::kReadResponse, psn);
  return verdict;
}

Verdict ReliableResponder::CheckFetch(const Segment& target, Access access) {
  if (!context_.connection.remote_rights.Allow(access)) return Verdict::kNotEnabled;
  if (!context_.memory.PageIn(std::span(&target, 1), target.length, access)) {
    return Verdict::kNotReady;
  }
  if (!replies_.TakeReadSlot()) return Verdict::kTooManyReads;
  if (!context_.memory.Permits(target, access)) return Verdict::kAccessDenied;
  return Verdict::kAccepted;
}

void ReliableResponder::Executed(uint32_t packets, bool ends_message) {
  expected_psn_ = WrapPsn(expected_psn_ + packets);
  executed_ += packets;
  if (ends_message) msn_ = WrapPsn(msn_ + 1);
}

ReliableResponder::Step& ReliableResponder::Defer(uint32_t psn) {
  Step& step = awaiting_sync_.Extend();
  step.outcome.verdict = Verdict::kAccepted;
  step.outcome.arrival.reset();
  step.reply = {};
  step.reply.psn = psn;
  step.reply.msn = msn_;
  step.repeats_fetch = false;
  step.blamed_psn = WrapPsn(expected_psn_ - 1);
  step.holds_receive = assembler_.holds_receive();
  context_.memory.Sync(*this);
  return step;
}

Reply& ReliableResponder::DeferResponse(PacketKind kind, uint32_t psn) {
  Reply& reply = Defer(psn).reply;
  reply.kind = kind;
  reply.holds_read_slot = true;
  return reply;
}

void ReliableResponder::OnSynced(bool stored) {
  // Its slot is untouched until the next packet comes.
  Step& step = awaiting_sync_.front();
  awaiting_sync_.DropFront();
  if (failed_) return;
  if (!stored) {
    step.outcome.verdict = Verdict::kMemoryFault;
    if (step.holds_receive) step.outcome.arrival.emplace();
    step.reply = {.psn = step.blamed_psn, .msn = step.reply.msn};
  }

  if (const std::optional<ResponderAlarm> alarm = Report(step.outcome)) {
    step.reply.failure = alarm;
    failed_ = true;
    step.reply.syndrome = RefusalFor(step.outcome.verdict).syndrome;
  } else if (step.repeats_fetch) {
    replies_.ForgetFrom(step.reply.psn);
  } else if (NextAckWillCover(step.reply)) {
    return;
  }
  last_replied_psn_ = step.reply.psn;
  replies_.Push(step.reply);
}

// Coalescing needs no timer and adds no wait for an idle peer: an ACK is left out only when a later
// one is already on its way through the NIC.
bool ReliableResponder::NextAckWillCover(const Reply& reply) const {
  if (!reply.is_ack() || awaiting_sync_.empty()) return false;
  const Reply& next = awaiting_sync_.front().reply;
  return next.is_ack() && PsnAhead(next.psn, reply.psn) > 0 &&
         WrapPsn(next.psn - last_replied_psn_) <= context_.connection.ack_every;
}

}  // namespace fauxnic
