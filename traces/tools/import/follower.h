#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "core/fifo.h"
#include "core/packet.h"
#include "traces/tools/import/draft.h"

namespace fauxnic::trace {

struct ImportCounts {
  uint64_t requests = 0;
  uint64_t errors = 0;
  uint64_t retransmitted = 0;  // Packets.
  uint64_t missing = 0;
  uint64_t unanswered = 0;   // Requests.
  uint64_t unexplained = 0;  // NAKs, for which no objects would make a replay send the same.
};

// Follows the packets of one lane, and drafts the requests and completions that they show.
class Follower {
 public:
  // All must outlive it.
  Follower(size_t lane, Scenery& scenery, Draft& draft, ImportCounts& counts)
      : index_(lane),
        lane_(scenery.lanes[lane]),
        scenery_(scenery),
        draft_(draft),
        counts_(counts) {}

  // Whether a request's PSN is near enough to belong to this connection.
  bool Fits(uint32_t psn) const;
  // If a response with that PSN would be of use, when the oldest request that waits was sent.
  std::optional<Time> Awaits(uint32_t psn) const;

  void OnRequest(Time now, const Packet& packet);
  void OnResponse(Time now, const Packet& packet);
  // `target` is null if it went to a multicast group.
  void OnDatagram(Time now, const Packet& packet, Handle ah, Follower* target);

  // The capture has no more of this lane.
  void Finish(Time now);

 private:
  using Sequence = int64_t;  // A PSN that doesn't wrap.

  struct Request {
    PostSend post;
    uint64_t length = 0;
    Sequence first = 0;
    Sequence last = 0;
    Time sent_at{};
    uint64_t message = 0;  // How many took a receive before it.
    uint32_t rnr_naks = 0;
  };

  Sequence PlaceOf(uint32_t psn) const;
  void Accept(const Packet& packet);
  void AcceptEarlyOnes();
  void SkipTo(Sequence place);
  void Begin(const Packet& packet);
  void End();
  void SetMtu(uint16_t mtu);
  void InferMtu(Sequence after_read);
  void OnRepeat(Sequence place);

  void RetireBefore(Sequence place);
  void Presume(size_t most_outstanding);
  void Deliver(const Request& request);
  void Reach(const Request& request);
  void Complete(const Request& request, uint32_t status, std::optional<Time> waited = {});
  void OnNotReady(uint8_t syndrome, Sequence place);
  void OnRefusal(uint8_t syndrome);
  void Fail(uint32_t status);

  Handle handle() const { return index_ + 1; }
  bool is_reliable() const { return lane_.type == IBV_QPT_RC; }

  size_t index_;
  Lane& lane_;
  Scenery& scenery_;
  Draft& draft_;
  ImportCounts& counts_;

  Time now_{};
  bool started_ = false;
  bool failed_ = false;
  Sequence next_ = 0;
  std::map<Sequence, Packet> early_;  // Beyond a gap.
  Fifo<Request> requests_;            // That haven't completed.
  std::optional<Draft::Place> open_;  // Of the newest, until its last packet.
  uint64_t posted_ = 0;
  std::optional<std::pair<Sequence, Time>> not_ready_;  // An RNR NAK that no retry has followed.
  uint32_t most_rnr_naks_survived_ = 0;
};

}  // namespace fauxnic::trace
