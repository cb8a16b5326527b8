#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "core/fifo.h"
#include "nic_model/dma_channel.h"
#include "nic_model/receive_claims.h"

// Under XRC a receiving queue pair has no queue and no memory. Each request names a shared receive
// queue, which may be any program's, and uses that one's receives, domain and completion queue.
namespace fauxnic {

class Nic;
class XrcReceives;
struct QueuePairParts;

// The shared receive queues that a set of queue pairs may deliver to. It must outlive them all.
class XrcDomain {
 public:
  // A queue's place in the domain.
  class Member {
   public:
    // The domain must not have this number yet.
    Member(XrcDomain& domain, uint32_t number, ReceiveQueue& receives,
           CompletionQueue& completions);
    ~Member();
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;

    uint32_t number() const { return number_; }

   private:
    XrcDomain& domain_;
    uint32_t number_;
  };

  explicit XrcDomain(Nic& nic);
  ~XrcDomain();

  bool Has(uint32_t number) const { return queues_.contains(number); }

  // For a receiving queue pair.
  QueuePairParts TargetParts(AsyncEventHandler on_event);

 private:
  friend XrcReceives;
  struct Vacancy;
  struct Queue {
    ReceiveQueue& receives;
    CompletionQueue& completions;
  };

  Nic& nic_;
  std::unique_ptr<Vacancy> vacancy_;
  std::map<uint32_t, Queue> queues_;
  std::map<uint32_t, XrcReceives*> targets_;  // By their serial numbers.
};

// The receives that one queue pair has taken from its domain's queues, until they complete.
class XrcReceives final : public ReceiveWork {
 public:
  XrcReceives(const QueueContext& context, XrcDomain& domain, DmaChannel& memory);
  ~XrcReceives() override;
  XrcReceives(const XrcReceives&) = delete;
  XrcReceives& operator=(const XrcReceives&) = delete;

  // Chooses the queue for the claims and transfers that follow.
  bool Select(uint32_t number);

  bool Claim() override;
  const ReceiveRequest& newest_claim() const override { return claimed_.back()->newest_claim(); }
  void CompleteOldestClaim(const Arrival& arrival) override;

  void FlushClaimed();
  void ExpediteCompletions();

  // The queue is going. That breaks the queue pair if a message for it is under way.
  void Forget(uint32_t number);

 private:
  QueueContext context_;
  XrcDomain& domain_;
  DmaChannel& memory_;
  std::map<uint32_t, ReceiveClaims> by_queue_;
  ReceiveClaims* selected_ = nullptr;
  Fifo<ReceiveClaims*> claimed_;  // Where each claim is, oldest first.
};

}  // namespace fauxnic
