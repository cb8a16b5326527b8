#include "nic_model/receive_claims.h"

namespace fauxnic {

bool ReceiveClaims::Claim() {
  if (queue_.Available() == 0) return false;
  ReceiveRequest& request = claims_.Extend();
  queue_.Take(request);
  // Hardware fetches receives ahead of need, so this takes the link's time and not the message's.
  context_.pcie.Read(sizeof(Segment) * request.segments.size());
  return true;
}

void ReceiveClaims::CompleteOldestClaim(const Arrival& arrival) {
  if (arrival.status != WorkStatus::kSuccess) ++context_.counters.error_completions;
  context_.simulation.Emit(event::ReceiveCompleted{
      .qp = context_.qp, .status = arrival.status, .bytes = arrival.length});
  completions_.Post({.id = claims_.front().id,
                     .queue = queue_.ring().cookie(),
                     .qp = context_.qp.number,
                     .receive = true,
                     .datagram = datagrams_,
                     .detail = arrival},
                    *this);
  claims_.DropFront();
}

void ReceiveClaims::FlushClaimed() {
  while (!claims_.empty()) CompleteOldestClaim({.status = WorkStatus::kFlushed});
}

void ReceiveClaims::FlushAll() {
  FlushClaimed();
  while (Claim()) FlushClaimed();
}

}  // namespace fauxnic
