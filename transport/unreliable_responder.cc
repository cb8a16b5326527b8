#include "transport/unreliable_responder.h"

#include "transport/psn.h"

namespace fauxnic {

void UnreliableResponder::OnRequest(PacketPtr packet) {
  if (refusing_) return;
  if (!InSequence(*packet)) {
    ++context_.counters.out_of_sequence;
    context_.simulation.Drop(*packet, DropReason::kOutOfSequence);
    return;
  }

  const bool last = OpcodeOf(*packet).last;
  const Verdict verdict = assembler_.Accept(packet);
  if (verdict == Verdict::kAccepted) {
    if (!last) return;
    awaiting_sync_.Push({.arrival = assembler_.TakeArrival()});
  } else if (IsLocalFault(verdict)) {
    awaiting_sync_.Push(Refuse(verdict));
  } else {
    assembler_.Abandon();
    context_.simulation.Drop(
        *packet, verdict == Verdict::kNotReady ? DropReason::kNoReceive : DropReason::kRefused);
    return;
  }
  context_.memory.Sync(*this);
}

// The first packet of a message is welcome whatever its PSN, which is how a loss is survived.
bool UnreliableResponder::InSequence(const Packet& packet) {
  const bool first = OpcodeOf(packet).first;
  if (first || packet.psn != expected_psn_) assembler_.Abandon();
  if (!first && !assembler_.in_message()) return false;
  expected_psn_ = WrapPsn(packet.psn + 1);
  return true;
}

void UnreliableResponder::OnSynced(bool stored) {
  Outcome outcome = awaiting_sync_.Pop();
  if (!stored) outcome.verdict = Verdict::kMemoryFault;
  if (const auto alarm = Report(outcome)) context_.owner.OnResponderFailed(*alarm);
}

}  // namespace fauxnic
