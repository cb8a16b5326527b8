#pragma once

#include <cstdint>

#include "core/fifo.h"
#include "nic_model/completion_queue.h"
#include "nic_model/queue_owner.h"
#include "nic_model/rings.h"
#include "transport/work.h"

namespace fauxnic {

// Holds send requests from their doorbell to their completion. A request's number is its position
// in the ring.
class SendQueue final : public SendWork, private CompletionSource {
 public:
  SendQueue(const QueueContext& context, SendRing& ring, CompletionQueue& completions,
            Footprint& footprint)
      : context_(context),
        ring_(ring),
        completions_(completions),
        footprint_(footprint),
        fetch_ends_(context.simulation.events, [this] { context_.owner.OnRequestsFetched(); }) {
    footprint.AddRange(this, entries_.first_slot());
  }

  // The host rings now for the entries up to `produced`. They are copied at once, but Find shows
  // them only when they would have crossed PCIe.
  void Fetch(uint64_t produced, Time posted_at);

  uint64_t oldest() const override { return oldest_; }
  const SendRequest* Find(uint64_t number) override;
  void RetireOldest(WorkStatus status) override;
  void BeforeLanding(uint64_t number) override;

  // For an owner that completes them in any order. This exchanges the oldest, which Find has shown,
  // for a spent one. Each is then completed once.
  void TakeOldest(PostedRequest& taken);
  void Complete(const PostedRequest& posted, WorkStatus status, Failure failure);
  void Mark(Marker marker);

  uint64_t outstanding() const { return oldest_ + entries_.size() - completed_; }

  // Completes every request with the flush error.
  void Flush();
  // Forgets every request without a completion.
  void Discard();

  // Makes the binds of a window fail, if they haven't been carried out.
  void RevokeBinds(uint32_t window_key);

  // Lets the requests that have begun finish, and holds back the rest until Resume.
  void Drain();
  void Resume() { holding_back_ = draining_ = false; }
  bool draining() const { return draining_; }

  SendRing& ring() { return ring_; }
  CompletionQueue& completions() { return completions_; }

 private:
  struct Entry : PostedRequest {
    Time seen_at{};     // When the host rang, or as soon after as the model could tell.
    Time fetched_at{};  // Until it has been asked for, when its doorbell arrives.
  };

  QpId IdFor(const SendRequest& request) const;
  Time RingFor(size_t first);
  void ReadAhead();
  void CollectEnclosure(uint64_t number, const Entry& entry);
  void NoteIfDrained();
  void OnCompletionWritten(const Completion& completion) override { freed_ = completion.freed; }
  void OnCompletionLost() override { context_.owner.OnQueueBroken(kCqHasOverrun); }

  QueueContext context_;
  SendRing& ring_;
  CompletionQueue& completions_;
  Footprint& footprint_;
  Timer fetch_ends_;
  uint64_t freed_ = 0;  // The host may reuse the slots before this.
  uint64_t completed_ = 0;
  uint64_t oldest_ = 0;
  uint64_t asked_ = 0;  // The NIC has asked the host for the entries before this.
  uint64_t begun_ = 0;  // The transport has seen the requests before this.
  bool holding_back_ = false;
  bool draining_ = false;
  Fifo<Entry> entries_;
};

}  // namespace fauxnic
