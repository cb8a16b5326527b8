#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/aligned_object.h"
#include "core/event_queue.h"
#include "core/fifo.h"
#include "transport/psn.h"
#include "transport/reorder_buffer.h"
#include "transport/requester.h"
#include "transport/scoreboard.h"

namespace fauxnic {

// RC and XRC: acknowledgements, go-back-N, the retry and RNR counters, fences and the read depth.
//
// Selective repeat resends single request packets, leaving next_ where it is. It still goes back
// after a timeout, an RNR NAK, or a lost response to a read or an atomic.
//
// A "sequence" here is a PSN that never wraps. Always, acknowledged_ <= next_ <= high_water_.
class alignas(64) ReliableRequester final : public Requester,
                                            public AlignedObject,
                                            private SyncListener {
 public:
  ReliableRequester(const TransportContext& context, SendWork& work, CongestionAgent* congestion,
                    uint32_t first_psn);

  PacketPtr NextPacket() override;
  void OnDeparture(const Packet& packet) override;
  void OnLoadFault(const Packet& packet) override;
  void OnResponse(PacketPtr packet) override;
  void Stop() override;
  uint32_t next_psn() const override { return WrapPsn(high_water_); }
  void AddTo(Footprint& footprint) const override {
    footprint.Add(this);
    timer_.AddTo(footprint);
  }

 private:
  // The sequences that one started request uses. A read uses one for each response, and a
  // local request none.
  struct Span {
    uint64_t first = 0;
    uint64_t end = 0;
    uint64_t bytes_before = 0;  // Of all earlier requests.
    bool fetches = false;       // It awaits a response, though an atomic write's is empty.
  };

  // Requests that retire when their memory Sync is answered.
  struct Retirement {
    uint32_t requests = 0;
    bool fetches = false;
    WorkStatus status = WorkStatus::kSuccess;
  };

  // A local error. Requests complete in order, so it waits for those before it.
  struct Defect {
    uint64_t request = 0;
    WorkStatus status = WorkStatus::kSuccess;
  };

  // What selective repeat adds.
  struct Selective {
    Scoreboard scoreboard;
    ReorderBuffer responses = {};  // Those that overtook a response to a read or an atomic.
    uint64_t executed = 0;         // By the responder; acknowledged_ also waits for fetched data.
    uint32_t overtaken = 0;        // How often, for the response that is due.
  };

  const SendRequest* NextToSend();
  bool Start(const SendRequest& request);
  bool WindowIsFull() const;
  std::optional<uint64_t> OutstandingSequence(uint32_t psn) const;
  size_t SpanOf(uint64_t sequence) const;
  uint64_t BytesBefore(uint64_t sequence) const;

  PacketPtr NextLostPacket();
  void OnSelectiveResponse(PacketPtr packet);
  void OnSelectiveNak(const Packet& nak);
  void AcceptHeldResponses();

  void OnAcknowledge(uint64_t sequence, uint8_t code);
  void OnReceiverNotReady(uint8_t code);
  void OnFetchedData(PacketPtr packet);
  void OnTimer();
  void OnSynced(bool stored) override;

  bool AcknowledgeBefore(uint64_t end);
  void Advance(uint64_t acknowledged, const Retirement& retirement);
  void RetireLocalRequests();
  void OnImpliedNak();
  void Retry(bool timed_out = false);
  void Rewind();
  void ReportAck(const Packet& packet, uint64_t sequence);
  void ReportLoss(bool timed_out);
  void RestartTimer();
  void NoteDefect(const Defect& defect);
  void Fail(WorkStatus status);

  Fifo<Span> spans_;  // Started, and not wholly acknowledged.
  uint64_t oldest_;   // The request of spans_.front().
  uint64_t sending_;  // The request of next_.
  uint64_t bytes_started_ = 0;

  uint64_t acknowledged_;  // Everything before it is.
  uint64_t next_;
  uint64_t high_water_;  // Everything before it was sent at least once.
  uint64_t awaited_;     // A reply is due for everything before it; the timer runs for those only.

  CongestionAgent* congestion_;           // May be null.
  std::unique_ptr<Selective> selective_;  // Null under go-back-N.
  Fifo<Retirement> retirements_;
  std::optional<Defect> defect_;
  uint32_t fetches_in_flight_ = 0;
  uint8_t retries_used_ = 0;
  uint8_t rnr_retries_used_ = 0;
  bool recovering_ = false;  // Rewound, with no progress since.
  bool waiting_for_receiver_ = false;
  bool stopped_ = false;
  Timer timer_;  // The RNR wait while there is one, otherwise the acknowledgement timeout.
};

}  // namespace fauxnic
