#include "transport/responder.h"

#include "transport/reliable_responder.h"
#include "transport/unreliable_responder.h"

namespace fauxnic {

std::unique_ptr<Responder> Responder::Create(const TransportContext& context,
                                             ReceiveWork& receives) {
  if (IsReliable(context.connection.service)) {
    return std::make_unique<ReliableResponder>(context, receives);
  }
  return std::make_unique<UnreliableResponder>(context, receives);
}

Responder::Outcome Responder::Refuse(Verdict verdict) {
  refusing_ = true;
  if (!CauseOf(verdict).empty()) context_.owner.OnTrouble(CauseOf(verdict));
  Outcome outcome{.verdict = verdict};
  if (assembler_.holds_receive()) outcome.arrival.emplace();
  return outcome;
}

std::optional<ResponderAlarm> Responder::Report(const Outcome& outcome) {
  if (outcome.verdict == Verdict::kAccepted) {
    if (outcome.arrival) receives_.CompleteOldestClaim(*outcome.arrival);
    return std::nullopt;
  }
  refusing_ = true;
  const Refusal refusal = RefusalFor(outcome.verdict);
  if (!outcome.arrival) return refusal.alarm;
  receives_.CompleteOldestClaim({.status = refusal.receive_status});
  return ResponderAlarm::kNone;
}

}  // namespace fauxnic
