#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/aligned_object.h"
#include "core/fifo.h"
#include "transport/reorder_buffer.h"
#include "transport/reply_queue.h"
#include "transport/responder.h"

namespace fauxnic {

// RC and XRC: executes each request once and in order, and answers it.
//
// A packet is checked and its DMA started when it arrives. Its completion and its reply follow when
// memory has caught up, which is also when acknowledgements are coalesced. Under selective repeat,
// a packet that comes early is held, and treated as arriving when its turn comes.
class alignas(64) ReliableResponder final : public Responder, public AlignedObject {
 public:
  ReliableResponder(const TransportContext& context, ReceiveWork& receives)
      : Responder(context, receives), replies_(context_) {}

  void OnRequest(PacketPtr packet) override;
  Flow* replies() override { return &replies_; }
  void AddTo(Footprint& footprint) const override { footprint.AddRange(this, &atomic_results_); }

 private:
  struct Step {
    Outcome outcome;
    Reply reply;
    bool repeats_fetch = false;

    // About the message that a faulting store would belong to.
    uint32_t blamed_psn = 0;
    bool holds_receive = false;
  };

  struct AtomicResult {
    uint32_t psn = 0;
    uint64_t original_value = 0;
  };

  bool selective() const { return context_.connection.recovery == Recovery::kSelectiveRepeat; }

  void OnGap(const Packet& packet);
  void Hold(PacketPtr packet);
  void OnDuplicate(const Packet& packet);
  void OnExpected(PacketPtr packet);

  void ExecuteHeld();
  Verdict Execute(PacketPtr& packet);
  Verdict ExecuteMessage(PacketPtr& packet);
  Verdict ExecuteRead(const Packet& packet);
  Verdict ExecuteAtomic(const Packet& packet);
  Verdict ExecuteAtomicWrite(PacketPtr& packet);
  Verdict CheckFetch(const Segment& target, Access access);

  void Executed(uint32_t packets, bool ends_message);
  // Queues an ACK until memory has caught up. The caller may make something else of it in place.
  Step& Defer(uint32_t psn);
  Reply& DeferResponse(PacketKind kind, uint32_t psn);
  void OnSynced(bool stored) override;
  bool NextAckWillCover(const Reply& reply) const;

  ReplyQueue replies_;
  Fifo<Step> awaiting_sync_;
  std::unique_ptr<ReorderBuffer> held_;  // Made for the first packet that is held.
  uint64_t executed_ = 0;                // In PSNs.
  uint32_t msn_ = 0;
  uint32_t queue_ = 0;  // Under XRC, that of the latest message.
  uint32_t last_replied_psn_ = expected_psn_ - 1;
  bool nak_outstanding_ = false;  // A gap gets one NAK, then silence.
  bool failed_ = false;
  Fifo<AtomicResult> atomic_results_;  // The latest few, for answering duplicates.
};

}  // namespace fauxnic
