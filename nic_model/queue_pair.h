#pragma once

#include <cstdint>
#include <memory>

#include "core/aligned_object.h"
#include "core/counters.h"
#include "nic_model/async_event.h"
#include "nic_model/dma_channel.h"
#include "nic_model/pacing/group.h"
#include "nic_model/pacing/pace.h"
#include "nic_model/pacing/paced_flow.h"
#include "nic_model/receive_claims.h"
#include "nic_model/send_queue.h"
#include "transport/congestion/agent.h"
#include "transport/connection.h"
#include "transport/requester.h"
#include "transport/responder.h"

namespace fauxnic {

class Nic;
class XrcDomain;
class XrcReceives;

// The numbers are those of `ibv_qp_state`.
enum class QpState : uint8_t {
  kReset,
  kInit,
  kReadyToReceive,
  kReadyToSend,
  kSendDrain,
  kSendError,
  kError,
};

// What a queue pair is made from. All of it must outlive the queue pair.
struct QueuePairParts {
  Service service;
  const ProtectionDomain& domain;
  SendRing& send_ring;
  CompletionQueue& send_completions;
  ReceiveQueue& receive_queue;
  bool receive_queue_is_shared;
  CompletionQueue& receive_completions;
  AsyncEventHandler on_event;
  bool management = false;          // QP 1, of which a NIC has at most one.
  XrcDomain* xrc_domain = nullptr;  // Of the receiving end of an XRC connection.
};

// Joins queues to a requester and a responder, and takes them through the QP states.
class QueuePair final : public AlignedObject, private TransportOwner, private QueueOwner {
 public:
  QueuePair(Nic& nic, const QueuePairParts& parts);
  ~QueuePair() override;
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;

  // The caller has checked that the move is legal, and that `settings` changes only what it may.
  void Modify(QpState state, const ConnectionSettings& settings);

  // The device fails it, with an event and a flush. False if it is in no state to fail.
  bool Break(std::string_view cause);

  // These two hold until a reset. Null means no limit, and no group.
  void SetLimit(RateTable::Reference entry);
  void JoinGroups(std::shared_ptr<Group> of_requests, std::shared_ptr<Group> of_replies);

  // `posted_at` is when the host began to post, which is no later than now.
  void RingSendDoorbell(uint64_t produced, Time posted_at);
  // Needed only in the error state.
  void RingReceiveDoorbell();
  void RevokeBinds(uint32_t window_key) { send_queue_.RevokeBinds(window_key); }

  // It leaves the receive pipeline at `processed_at`, which delays all that follows from it.
  void OnPacket(PacketPtr packet, Time processed_at);
  void OnCongestionNotice(const Packet& notice);

  // See prefetch.h. The two must be destroyed together.
  void AnticipateWith(const QueuePair& peer);

  PacedFlow& half(bool requester) { return requester ? requests_ : replies_; }
  const QpId& id() const { return id_; }
  uint32_t number() const { return id_.number; }
  QpState state() const { return state_; }
  const RateTable::Reference& limit() const { return pace_.entry(); }
  bool draining() const { return send_queue_.draining(); }
  uint32_t next_send_psn() const;
  uint32_t next_receive_psn() const;
  const QpCounters& counters() const { return counters_; }
  const Connection& connection() const { return connection_; }
  AddressSpace& memory() const { return requester_memory_.remote_domain().memory; }
  uint64_t sends_outstanding() const { return send_queue_.outstanding(); }
  const ReceiveQueue& receive_queue() const { return receives_.queue(); }

 private:
  std::optional<DropReason> ReasonToDrop(const Packet& packet) const;

  void AdoptPolicies();
  void Repace();
  void StartResponder();
  void StartRequester();
  void StopRequester();
  void StopResponder();
  void EnterError();
  void EnterReset();
  void SetState(QpState state);
  void FlushClaimedReceives();
  void ExpediteCompletions();
  uint8_t priority() const;
  TransportContext ContextFor(DmaChannel& memory);

  void WakeRequester() override;
  void WakeResponder() override;
  bool SelectQueue(uint32_t number) override;
  void SendReply(PacketPtr packet) override;
  void OnRequesterFailed() override;
  void OnResponderFailed(ResponderAlarm alarm) override;
  void OnTrouble(std::string_view cause) override;
  void OnQueueBroken(std::string_view cause) override { Break(cause); }
  void OnRequestsFetched() override { WakeRequester(); }
  Time PageIn(const SendRequest& request) override;
  void OnEnclosure(uint64_t address, std::span<const std::byte> bytes) override;
  void OnSendQueueDrained() override { on_event_(AsyncEvent::kSendQueueDrained); }

  Nic& nic_;
  const QpId id_;
  const bool receive_queue_is_shared_;

  QpState state_ = QpState::kReset;
  bool established_ = false;
  std::unique_ptr<CongestionAgent> congestion_;  // Null without congestion control.
  // A half that has failed may still be on the call stack, so it lives until the next Modify.
  std::unique_ptr<Requester> requester_;
  std::unique_ptr<Responder> responder_;
  Connection connection_;
  QpCounters counters_;

  // What one half needs for a packet lies together.
  alignas(64) PacedFlow requests_;
  Pace pace_;
  DmaChannel requester_memory_;
  SendQueue send_queue_;

  alignas(64) PacedFlow replies_;
  DmaChannel responder_memory_;
  ReceiveClaims receives_;

  AsyncEventHandler on_event_;
  std::shared_ptr<Group> requests_group_;
  std::shared_ptr<Group> replies_group_;
  std::unique_ptr<XrcReceives> xrc_receives_;  // If there are any, they replace `receives_`.
};

}  // namespace fauxnic
