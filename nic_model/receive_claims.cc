#include "nic_model/receive_claims.h"

namespace fauxnic {

bool ReceiveClaims::Claim() {
  const Simulation& simulation = context_.simulation;
  const bool may_pass = queue_.shared() && simulation.latitude != nullptr;
  if (!Take(may_pass ? simulation.latitude->ReceivesToPass() : 0)) return false;
  if (simulation.work_decisions != nullptr) {
    claims_.back().doom = simulation.work_decisions->FateOfReceive(context_.qp);
  }
  return true;
}

bool ReceiveClaims::Take(uint32_t passed_over) {
  if (queue_.Available() == 0) return false;
  ReceiveRequest& request = claims_.Extend();
  queue_.Take(passed_over, request);
  request.doom = {};
  // Hardware fetches receives ahead of need, so this takes the link's time and not the message's.
  context_.pcie.Read(sizeof(Segment) * request.segments.size());
  return true;
}

void ReceiveClaims::CompleteOldestClaim(const Arrival& arrival) {
  const ReceiveRequest& request = claims_.front();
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
  claims_.DropFront();
}

void ReceiveClaims::FlushClaimed() {
  while (!claims_.empty()) CompleteOldestClaim({.status = WorkStatus::kFlushed});
}

void ReceiveClaims::FlushAll() {
  FlushClaimed();
  while (Take(0)) FlushClaimed();
}

}  // namespace fauxnic
