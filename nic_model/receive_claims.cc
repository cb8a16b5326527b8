#include "nic_model/receive_claims.h"

namespace fauxnic {

bool ReceiveClaims::Claim() {
  if (queue_.Available() == 0) return false;
  ClaimInto(claims_.Extend());
  return true;
}

void ReceiveClaims::ClaimInto(ReceiveRequest& request) {
  const Simulation& simulation = context_.simulation;
  const bool may_pass = queue_.shared() && simulation.latitude != nullptr;
  Take(may_pass ? simulation.latitude->ReceivesToPass() : 0, request);
  if (simulation.work_decisions != nullptr) {
    request.doom = simulation.work_decisions->FateOfReceive(context_.qp);
  }
}

void ReceiveClaims::Take(uint32_t passed_over, ReceiveRequest& request) {
  queue_.Take(passed_over, request);
  request.doom = {};
  // Hardware fetches receives ahead of need, so this takes the link's time and not the message's.
  context_.pcie.Read(sizeof(Segment) * request.segments.size());
}

void ReceiveClaims::CompleteOldestClaim(const Arrival& arrival) {
  Complete(claims_.front(), arrival);
  claims_.DropFront();
}

void ReceiveClaims::Complete(const ReceiveRequest& request, const Arrival& arrival) {
  Completion completion = {.id = request.id,
                           .queue = queue_.ring().cookie(),
                           .position = request.position + 1,
                           .qp = context_.qp.number,
                           .receive = true,
                           .datagram = datagrams_,
                           .detail = arrival};
  if (request.doom && arrival.status != WorkStatus::kFlushed) {
    completion.detail.status = request.doom.status;
    completion.vendor_error = request.doom.vendor_error;
  }
  if (arrival.status != WorkStatus::kSuccess) ++context_.counters.error_completions;
  context_.simulation.Emit(event::ReceiveCompleted{.qp = context_.qp,
                                                   .status = completion.detail.status,
                                                   .bytes = arrival.length,
                                                   .id = request.id});
  completions_.Post(completion, *this);
}

void ReceiveClaims::FlushClaimed() {
  while (!claims_.empty()) CompleteOldestClaim({.status = WorkStatus::kFlushed});
}

void ReceiveClaims::FlushAll() {
  FlushClaimed();
  while (queue_.Available() > 0) {
    Take(0, claims_.Extend());
    FlushClaimed();
  }
}

}  // namespace fauxnic
