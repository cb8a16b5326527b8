#include "nic_model/queue_pair.h"

#include <utility>

#include "nic_model/nic.h"
#include "nic_model/xrc.h"

namespace fauxnic {
namespace {

std::string_view NameOf(Service service) {
  if (service == Service::kDatagram) return "UD";
  if (service == Service::kExtended) return "XRC";
  return service == Service::kReliable ? "RC" : "UC";
}

AsyncEvent EventFor(ResponderAlarm alarm) {
  switch (alarm) {
    case ResponderAlarm::kInvalidRequest: return AsyncEvent::kQpInvalidRequest;
    case ResponderAlarm::kAccessViolation: return AsyncEvent::kQpAccessViolation;
    default: return AsyncEvent::kQpFatal;
  }
}

PostingMode SendModeIn(QpState state) {
  if (state < QpState::kReadyToSend) return PostingMode::kClosed;
  return state < QpState::kSendError ? PostingMode::kOpen : PostingMode::kFlushing;
}

PostingMode ReceiveModeIn(QpState state) {
  if (state == QpState::kReset) return PostingMode::kClosed;
  return state == QpState::kError ? PostingMode::kFlushing : PostingMode::kOpen;
}

}  // namespace

QueuePair::QueuePair(Nic& nic, const QueuePairParts& parts)
    : nic_(nic),
      id_{.host = nic.host(),
          .number = nic.Attach(*this, parts.management),
          .serial = ++nic.simulation().queue_pairs_made},
      receive_queue_is_shared_(parts.receive_queue_is_shared),
      requester_memory_(nic, id_, parts.domain, parts.domain, requests_.footprint),
      send_queue_({nic.simulation(), nic.pcie(), id_, counters_, *this}, parts.send_ring,
                  parts.send_completions, requests_.footprint),
      responder_memory_(nic, id_, parts.receive_queue.domain(), parts.domain, replies_.footprint),
      receives_({nic.simulation(), nic.pcie(), id_, counters_, *this}, parts.receive_queue,
                parts.receive_completions, parts.service == Service::kDatagram),
      on_event_(parts.on_event) {
  connection_.service = parts.service;
  connection_.local_qp = id_.number;
  if (parts.xrc_domain != nullptr) {
    xrc_receives_ = std::make_unique<XrcReceives>(
        QueueContext{nic.simulation(), nic.pcie(), id_, counters_, *this}, *parts.xrc_domain,
        responder_memory_);
  }

  for (PacedFlow* half : {&requests_, &replies_}) {
    half->qp = id_;
    half->contexts = {.queue = id_.serial};
    half->counters = &counters_;
  }
  // The later counters are of trouble.
  requests_.footprint.AddRange(this, &counters_.requests_executed);
  replies_.footprint.AddRange(this, &counters_.naks_sent);
  responder_memory_.AddStoresToFootprint();
  requests_.keeps_turn = true;
  nic.simulation().Emit(event::QpCreated{.qp = id_,
                                         .service = NameOf(parts.service),
                                         .as_requester = requests_.footprint,
                                         .as_responder = replies_.footprint});
}

QueuePair::~QueuePair() {
  EnterReset();
  nic_.simulation().Emit(event::QpDestroyed{.qp = id_, .counters = counters_});
  nic_.Detach(*this);
}

void QueuePair::Modify(QpState state, const ConnectionSettings& settings) {
  static_cast<ConnectionSettings&>(connection_) = settings;
  connection_.route.source_port =
      SourcePortFor(settings.route.flow_label, id_.number, settings.remote_qp);
  if (state == state_) return;

  const QpState before = state_;
  switch (state) {
    case QpState::kReset:
      EnterReset();
      nic_.simulation().Emit(event::QpReset{id_});
      return;
    case QpState::kError:
      OnTrouble("its program moved it to the error state, as a disconnection does");
      EnterError();
      return;
    case QpState::kReadyToReceive:
      AdoptPolicies();
      StartResponder();
      break;
    case QpState::kSendDrain: send_queue_.Drain(); break;
    case QpState::kReadyToSend:
      if (before != QpState::kSendDrain) StartRequester();
      send_queue_.Resume();
      WakeRequester();
      break;
    default: break;
  }
  SetState(state);
}

void QueuePair::SetState(QpState state) {
  state_ = state;
  send_queue_.ring().SetMode(SendModeIn(state));
  if (!receive_queue_is_shared_) receives_.queue().ring().SetMode(ReceiveModeIn(state));
}

TransportContext QueuePair::ContextFor(DmaChannel& memory) {
  return {nic_.simulation(), connection_, counters_, memory, *this};
}

// The top three bits of the DSCP, as switches map them by default.
uint8_t QueuePair::priority() const { return connection_.route.traffic_class >> 5; }

// Takes from the NIC what verbs has no attributes for.
void QueuePair::AdoptPolicies() {
  connection_.ack_every = nic_.profile().ack_every;
  connection_.recovery = nic_.profile().recovery;
  connection_.reorder_tolerance = nic_.profile().reorder_tolerance.value_or(0);

  congestion_ = nic_.MakeCongestionAgent(connection_.mtu);
  if (!congestion_) return;
  if (congestion_->wants_every_ack()) connection_.ack_every = 1;
  pace_.SetCongestion(congestion_.get());
  Repace();
}

void QueuePair::SetLimit(RateTable::Reference entry) {
  if (entry) nic_.simulation().Emit(event::QpLimited{.qp = id_, .limit = entry->limit.rate});
  pace_.SetLimit(nic_.simulation().now(), std::move(entry), nic_.policies().catch_up);
  Repace();
}

// The old groups must last until the flows have left them.
void QueuePair::JoinGroups(std::shared_ptr<Group> of_requests, std::shared_ptr<Group> of_replies) {
  requests_group_.swap(of_requests);
  replies_group_.swap(of_replies);
  Repace();
}

void QueuePair::AnticipateWith(const QueuePair& peer) {
  requests_.receiver = &peer.replies_;
  replies_.receiver = &peer.requests_;
}

void QueuePair::Repace() {
  Pace* const pace = pace_.applies() ? &pace_ : nullptr;
  nic_.transmitter().Repace(requests_, pace, requests_group_.get());
  nic_.transmitter().Repace(replies_, pace, replies_group_.get());
  requests_.footprint.Follow(Footprint::kPace, pace, pace != nullptr ? sizeof(Pace) : 0);
}

void QueuePair::StartResponder() {
  ReceiveWork& receives = xrc_receives_ ? static_cast<ReceiveWork&>(*xrc_receives_) : receives_;
  responder_ = Responder::Create(ContextFor(responder_memory_), receives);
  responder_->AddTo(replies_.footprint);
  nic_.transmitter().Enrol(replies_, responder_->replies(), priority());
}

void QueuePair::StartRequester() {
  requester_ = Requester::Create(ContextFor(requester_memory_), send_queue_, congestion_.get(),
                                 next_send_psn());
  requester_->AddTo(requests_.footprint);
  nic_.transmitter().Enrol(requests_, requester_.get(), priority());
}

void QueuePair::StopRequester() {
  if (requester_) requester_->Stop();
  nic_.transmitter().Withdraw(requests_);
  requester_memory_.Abort();
}

void QueuePair::StopResponder() {
  nic_.transmitter().Withdraw(replies_);
  responder_memory_.Abort();
}

void QueuePair::EnterError() {
  SetState(QpState::kError);
  StopRequester();
  StopResponder();
  send_queue_.Flush();
  if (receive_queue_is_shared_) {
    FlushClaimedReceives();
  } else {
    receives_.FlushAll();
  }
  // Whoever hears of the error by an event or a query must find the completions already there.
  ExpediteCompletions();
  if (receive_queue_is_shared_ && nic_.profile().features.last_wqe_event) {
    on_event_(AsyncEvent::kLastReceiveReached);
  }
}

// The host removes this queue pair's completions afterwards. Claimed receives get one all the same,
// since that is how the host learns that a shared queue's slot is free.
void QueuePair::EnterReset() {
  SetState(QpState::kReset);
  StopRequester();
  StopResponder();
  requester_.reset();
  responder_.reset();
  established_ = false;
  pace_ = {};
  congestion_.reset();
  JoinGroups(nullptr, nullptr);

  FlushClaimedReceives();
  ExpediteCompletions();
  send_queue_.Discard();
  if (!receive_queue_is_shared_) receives_.queue().Discard();
}

void QueuePair::FlushClaimedReceives() {
  receives_.FlushClaimed();
  if (xrc_receives_) xrc_receives_->FlushClaimed();
}

void QueuePair::ExpediteCompletions() {
  if (xrc_receives_) xrc_receives_->ExpediteCompletions();
  send_queue_.completions().Expedite(id_.number);
  receives_.completions().Expedite(id_.number);
}

void QueuePair::RingSendDoorbell(uint64_t produced, Time posted_at) {
  send_queue_.Fetch(produced, posted_at);
  if (SendModeIn(state_) == PostingMode::kFlushing) send_queue_.Flush();
}

void QueuePair::RingReceiveDoorbell() {
  if (state_ == QpState::kError && !receive_queue_is_shared_) receives_.FlushAll();
}

void QueuePair::OnPacket(PacketPtr packet, Time processed_at) {
  if (const std::optional<DropReason> reason = ReasonToDrop(*packet)) {
    nic_.Drop(*packet, *reason);
    return;
  }
  ++counters_.packets_received;
  if (congestion_ && congestion_->OnArrival(nic_.simulation().now(), *packet)) {
    nic_.transmitter().SendUnpaced(
        replies_, CongestionAgent::NoticeOf(*packet, ContextFor(responder_memory_)));
  }
  if (OpcodeOf(*packet).is_response()) {
    requester_memory_.StartAt(processed_at);
    requester_->OnResponse(std::move(packet));
    return;
  }
  if (state_ == QpState::kReadyToReceive && connection_.service != Service::kDatagram &&
      !std::exchange(established_, true)) {
    on_event_(AsyncEvent::kCommunicationEstablished);
  }
  responder_memory_.StartAt(processed_at);
  responder_->OnRequest(std::move(packet));
}

void QueuePair::OnCongestionNotice(const Packet& notice) {
  if (connection_.service != Service::kDatagram &&
      notice.route.source != connection_.route.destination) {
    nic_.Drop(notice, DropReason::kWrongAddress);
    return;
  }
  ++counters_.packets_received;
  ++counters_.cnps_received;
  if (congestion_) congestion_->control().OnCongestionNotice(nic_.simulation().now());
}

std::optional<DropReason> QueuePair::ReasonToDrop(const Packet& packet) const {
  const bool response = OpcodeOf(packet).is_response();
  const bool listening =
      response ? requests_.flow != nullptr : responder_ && state_ != QpState::kError;
  if (!listening) return DropReason::kQpNotReady;
  if (ServiceOf(packet) != connection_.service) return DropReason::kWrongService;
  // An XRC connection goes one way.
  if (connection_.service == Service::kExtended && response == (xrc_receives_ != nullptr)) {
    return DropReason::kWrongService;
  }
  if (connection_.service == Service::kDatagram) {
    // A group's packet is for its members alone.
    if (packet.route.destination.is_multicast() && packet.destination_qp != QpTable::kMulticast) {
      return DropReason::kWrongAddress;
    }
    if (packet.queue_key != connection_.queue_key) return DropReason::kWrongQueueKey;
  } else if (packet.route.source != connection_.route.destination ||
             packet.route.destination != connection_.route.source) {
    return DropReason::kWrongAddress;
  }
  return std::nullopt;
}

uint32_t QueuePair::next_send_psn() const {
  return requester_ ? requester_->next_psn() : connection_.first_send_psn;
}

uint32_t QueuePair::next_receive_psn() const {
  return responder_ ? responder_->expected_psn() : connection_.first_receive_psn;
}

void QueuePair::WakeRequester() { nic_.transmitter().Wake(requests_); }

void QueuePair::WakeResponder() { nic_.transmitter().Wake(replies_); }

bool QueuePair::SelectQueue(uint32_t number) { return xrc_receives_->Select(number); }

Time QueuePair::PageIn(const SendRequest& request) { return requester_memory_.PresentAt(request); }

void QueuePair::OnEnclosure(uint64_t address, std::span<const std::byte> bytes) {
  nic_.dma().Offer(address, bytes);
}

// Hardware has a program's pages pinned until its queue pairs are gone, so the peer of a dead
// program meets silence, never a NAK for the memory that vanished.
void QueuePair::SendReply(PacketPtr packet) {
  if (responder_memory_.remote_domain().memory.gone()) return;
  if (congestion_) congestion_->Echo(*packet);
  nic_.transmitter().SendUnpaced(replies_, std::move(packet));
}

// UC and UD go on receiving, and can be moved back to ready-to-send.
void QueuePair::OnRequesterFailed() {
  if (IsReliable(connection_.service)) {
    EnterError();
    return;
  }
  SetState(QpState::kSendError);
  StopRequester();
  send_queue_.Flush();
}

void QueuePair::OnResponderFailed(ResponderAlarm alarm) {
  if (alarm != ResponderAlarm::kNone) on_event_(EventFor(alarm));
  EnterError();
}

void QueuePair::OnTrouble(std::string_view cause) {
  nic_.simulation().Emit(event::Trouble{.qp = id_, .cause = cause});
}

bool QueuePair::Break(std::string_view cause) {
  if (state_ == QpState::kError || state_ == QpState::kReset) return false;
  OnTrouble(cause);
  OnResponderFailed(ResponderAlarm::kFatal);
  return true;
}

}  // namespace fauxnic
