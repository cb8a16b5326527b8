#pragma once

#include <cstdint>
#include <optional>

#include "core/fifo.h"
#include "core/observer.h"
#include "sim/model_trace/model_event_recorder.h"
#include "sim/report/latency_ledger.h"

namespace fauxnic {

// Works out which of one send queue's requests each packet belongs to, and tells of the packets
// that matter: a message's first and last, and the start of any trouble.
class RequestFollower {
 public:
  RequestFollower(QpId qp, bool reliable, const ModelEventRecorder::Emit& emit)
      : qp_(qp), reliable_(reliable), emit_(emit) {}

  void OnPosted(Time now, const event::SendPosted& event);
  void OnCompleted(Time now, const event::SendCompleted& event);

  // These take its requests' packets, and the responses to them.
  void OnSent(Time now, const event::PacketSent& event);
  void Charge(const event::PacketReceived& event);  // Accepted or not, as a result does.
  void OnAccepted(Time now, const event::PacketReceived& event);
  void OnDropped(Time now, const event::PacketDropped& event);

 private:
  // A request that has begun to leave.
  struct Message {
    uint64_t request = 0;
    uint32_t first_psn = 0;
    uint32_t latest_psn = 0;
    bool whole = false;  // Its last packet has left.
    bool fetches = false;
  };

  struct Drop {
    bool operator==(const Drop&) const = default;

    uint64_t request = 0;
    DropReason reason{};
    uint32_t psn = 0;
  };

  void OnRequestSent(Time now, const event::PacketSent& event);
  void OnRequestResent(Time now, const event::PacketSent& event);
  bool Acknowledge(Time now, const trace::ModelEvent& response, uint64_t& covered);
  void Retire(Time now, const event::SendCompleted& event);
  void ForgetRetired();
  size_t CountUpTo(uint32_t psn) const;
  // Gives the line its request, and does nothing if no request has its PSN.
  void Tell(Time now, trace::ModelEvent line) const;

  QpId qp_;
  bool reliable_;
  const ModelEventRecorder::Emit& emit_;
  LatencyLedger ledger_;

  // Requests are numbered in the order of their doorbells.
  uint64_t posted_ = 0;
  uint64_t retired_ = 0;
  uint64_t replied_ = 0;   // An acknowledgement has left for those before this,
  uint64_t answered_ = 0;  // and has come for those before this.
  Fifo<uint64_t> unsent_;
  Fifo<Message> messages_;

  std::optional<event::SendCompleted> leaving_;  // It waits for its last packet's event.
  std::optional<uint32_t> last_resent_;          // If that was the packet before.
  std::optional<Drop> last_drop_;
};

}  // namespace fauxnic
