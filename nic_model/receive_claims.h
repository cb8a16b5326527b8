#pragma once

#include "core/fifo.h"
#include "nic_model/completion_queue.h"
#include "nic_model/queue_owner.h"
#include "nic_model/receive_queue.h"
#include "transport/work.h"

namespace fauxnic {

// The receives that one queue pair has taken from a receive queue, until they complete.
class ReceiveClaims final : public ReceiveWork, private CompletionSource {
 public:
  ReceiveClaims(const QueueContext& context, ReceiveQueue& queue, CompletionQueue& completions,
                bool datagrams)
      : context_(context), queue_(queue), completions_(completions), datagrams_(datagrams) {}

  bool Claim() override;
  const ReceiveRequest& newest_claim() const override { return claims_.back(); }
  void CompleteOldestClaim(const Arrival& arrival) override;

  // The same for a caller that keeps its own claims, and completes them in any order. A receive
  // must be available.
  void ClaimInto(ReceiveRequest& request);
  void Complete(const ReceiveRequest& request, const Arrival& arrival);

  // Completes the claims with the flush error.
  void FlushClaimed();
  // The same, and then everything that is posted.
  void FlushAll();

  bool empty() const { return claims_.empty(); }
  ReceiveQueue& queue() { return queue_; }
  const ReceiveQueue& queue() const { return queue_; }
  CompletionQueue& completions() { return completions_; }

 private:
  void Take(uint32_t passed_over, ReceiveRequest& request);
  void OnCompletionWritten(const Completion& /*completion*/) override { queue_.Release(); }
  void OnCompletionLost() override { context_.owner.OnQueueBroken(kCqHasOverrun); }

  QueueContext context_;
  ReceiveQueue& queue_;
  CompletionQueue& completions_;
  bool datagrams_;
  Fifo<ReceiveRequest> claims_;
};

}  // namespace fauxnic
