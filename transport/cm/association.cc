#include "transport/cm/association.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "transport/cm/manager.h"
#include "transport/psn.h"

namespace fauxnic::cm {
namespace {

// Linux's values.
constexpr uint8_t kResponseTimeout = 20;  // 4.3 s.
constexpr uint8_t kReceiptTimeout = 24;   // 69 s.
constexpr uint8_t kMaxRetries = 15;

constexpr Time DurationOf(uint8_t timeout) { return Time(4096ns) * (int64_t{1} << timeout); }

// A round trip and the responder's delay, to the nearest power of two.
uint8_t SumOfTimeouts(uint8_t round_trip, uint8_t delay) {
  const int carry = std::abs(round_trip - delay) <= 1 ? 1 : 0;
  return std::min(std::max(round_trip, delay) + carry, 31);
}

}  // namespace

Association::Association(Manager& manager, Message opening)
    : manager_(manager),
      id_(manager.Enrol(*this)),
      requester_(true),
      service_id_(opening.service_id),
      transaction_(manager.random_.Next()),
      path_(opening.path),
      local_(opening.offer),
      patience_(DurationOf(kResponseTimeout) + DurationOf(path_.ack_timeout)),
      max_retries_(kMaxRetries),
      timer_(manager.events_, [this] { OnTimeout(); }) {
  local_.first_psn = manager.random_.Next() & kMask24;
  opening.offer = local_;
  opening.path.ack_timeout = SumOfTimeouts(path_.ack_timeout, manager.identity_.ack_delay);
  opening.sender_timeout = opening.receiver_timeout = kResponseTimeout;
  opening.max_retries = max_retries_;
  const State next = opening.kind == Kind::kLookup ? State::kLookupSent : State::kRequestSent;
  SendUntilAnswered(std::move(opening), next);
}

Association::Association(Manager& manager, const Route& back, const Message& opening)
    : manager_(manager),
      id_(manager.Enrol(*this)),
      requester_(false),
      remote_id_(opening.sender_id),
      remote_guid_(opening.guid),
      known_by_origin_(true),
      state_(opening.kind == Kind::kLookup ? State::kLookupReceived : State::kRequestReceived),
      service_id_(opening.service_id),
      transaction_(opening.transaction),
      path_{.route = back, .mtu = opening.path.mtu, .ack_timeout = opening.path.ack_timeout},
      local_{.first_psn = static_cast<uint32_t>(manager.random_.Next() & kMask24),
             .responder_resources = opening.offer.initiator_depth,
             .initiator_depth = opening.offer.responder_resources,
             .retry_count = opening.offer.retry_count,
             .transport = opening.offer.transport},
      remote_(opening.offer),
      patience_(DurationOf(opening.sender_timeout)),
      max_retries_(opening.max_retries),
      timer_(manager.events_, [this] { OnTimeout(); }) {
  path_.route.flow_label = opening.path.route.flow_label;
  path_.route.traffic_class = opening.path.route.traffic_class;
  manager.by_origin_.emplace(Manager::Origin{back.destination.bytes, remote_id_}, this);
  if (opening.kind == Kind::kRequest) manager.ClaimRemoteQp(*this);
}

Association::~Association() {
  // An XRC target belongs to its domain, and may outlive the process that connected it.
  const bool xrc_target = local_.transport == Transport::kExtended && !requester_;
  if (!xrc_target || state_ != State::kEstablished) Disconnect();
  Reject(state_ == State::kRequestSent ? RejectReason::kTimeout : RejectReason::kConsumer);
  manager_.by_id_.erase(id_);
  manager_.ReleaseRemoteQp(*this);
  if (known_by_origin_) {
    manager_.Remember({path_.route.destination.bytes, remote_id_},
                      manager_.events_.now() + DurationOf(path_.ack_timeout));
  }
}

bool Association::Accept(const Offer& offer, PrivateData data) {
  const Kind kind = state_ == State::kLookupReceived ? Kind::kLookupReply : Kind::kReply;
  if (data.size() > PrivateCapacityOf(kind)) return false;
  if (state_ == State::kLookupReceived) {
    Send({.kind = kind, .offer = offer, .private_data = std::move(data)});
    Enter(State::kIdle);
    return true;
  }
  if (state_ != State::kRequestReceived) return false;
  const Offer asked = std::exchange(local_, offer);
  local_.first_psn = asked.first_psn;
  local_.retry_count = asked.retry_count;
  SendUntilAnswered({.kind = kind,
                     .offer = local_,
                     .ack_delay = manager_.identity_.ack_delay,
                     .private_data = std::move(data)},
                    State::kReplySent);
  return true;
}

bool Association::Confirm() {
  if (state_ != State::kReplyReceived) return false;
  Send({.kind = Kind::kReady});
  Enter(State::kEstablished);
  return true;
}

bool Association::Reject(RejectReason reason, PrivateData data) {
  if (state_ == State::kLookupReceived) {
    if (data.size() > PrivateCapacityOf(Kind::kLookupReply)) return false;
    const bool missing = reason == RejectReason::kNoSuchService;
    Send({.kind = Kind::kLookupReply,
          .status = missing ? LookupStatus::kNoSuchService : LookupStatus::kRejected,
          .private_data = std::move(data)});
    Enter(State::kIdle);
    return true;
  }
  const bool connecting = state_ >= State::kRequestSent && state_ <= State::kReplyReceived;
  if (!connecting || data.size() > PrivateCapacityOf(Kind::kReject)) return false;
  SendReject(reason, std::move(data));
  Enter(state_ == State::kReplySent ? State::kTimewait : State::kIdle);
  return true;
}

bool Association::AssumeEstablished() {
  if (state_ != State::kReplySent) return false;
  Enter(State::kEstablished);
  Notify(Notice::kEstablished);
  return true;
}

void Association::Disconnect() {
  if (state_ == State::kEstablished) {
    transaction_ = manager_.random_.Next();
    SendUntilAnswered({.kind = Kind::kDisconnect, .receiver_qp = remote_.qp},
                      State::kDisconnectSent);
  } else if (state_ == State::kDisconnectReceived) {
    Send({.kind = Kind::kDisconnectReply});
    Enter(State::kTimewait);
  }
}

void Association::Ignore() {
  if (state_ == State::kRequestReceived) Enter(State::kIdle);
}

bool Association::IsWith(const IpAddress& address, uint32_t id) const {
  return state_ != State::kIdle && address == path_.route.destination &&
         (remote_id_ == 0 || id == remote_id_);
}

void Association::OnMessage(const Message& message) {
  switch (message.kind) {
    case Kind::kRequest: OnRepeatedRequest(); break;
    case Kind::kReply: OnReply(message); break;
    case Kind::kReceipt: OnReceipt(message); break;
    case Kind::kReject: OnReject(message); break;
    case Kind::kReady: AssumeEstablished(); break;
    case Kind::kDisconnect: OnDisconnect(message); break;
    case Kind::kDisconnectReply:
      if (state_ != State::kDisconnectSent && state_ != State::kDisconnectReceived) break;
      Enter(State::kTimewait);
      Notify(Notice::kDisconnected, message);
      break;
    case Kind::kLookupReply:
      if (state_ != State::kLookupSent) break;
      Enter(State::kIdle);
      Notify(Notice::kLookupAnswered, message);
      break;
    case Kind::kLookup: break;
  }
}

// A reply that was lost is sent again by its own timer.
void Association::OnRepeatedRequest() {
  if (state_ == State::kRequestReceived) {
    Send({.kind = Kind::kReceipt, .sender_timeout = kReceiptTimeout, .subject = Subject::kRequest});
  } else if (state_ == State::kTimewait) {
    SendReject(RejectReason::kStaleConnection, {});
  }
}

void Association::OnReply(const Message& reply) {
  if (state_ == State::kEstablished) {
    Send({.kind = Kind::kReady});
  } else if (state_ == State::kReplyReceived) {
    Send({.kind = Kind::kReceipt, .sender_timeout = kReceiptTimeout, .subject = Subject::kReply});
  } else if (state_ == State::kRequestSent) {
    if (manager_.RejectIfStale(path_.route, reply)) return;
    remote_id_ = reply.sender_id;
    remote_guid_ = reply.guid;
    remote_ = reply.offer;
    manager_.ClaimRemoteQp(*this);
    path_.ack_timeout = SumOfTimeouts(path_.ack_timeout, reply.ack_delay);
    local_.initiator_depth = remote_.responder_resources;
    local_.responder_resources = remote_.initiator_depth;
    Enter(State::kReplyReceived);
    Notify(Notice::kReplied, reply);
  }
}

void Association::OnReceipt(const Message& receipt) {
  if (state_ != (receipt.subject == Subject::kRequest ? State::kRequestSent : State::kReplySent))
    return;
  timer_.Set(manager_.events_.now() + DurationOf(receipt.sender_timeout) +
             DurationOf(path_.ack_timeout));
}

void Association::OnReject(const Message& reject) {
  if (state_ < State::kRequestSent || state_ > State::kDisconnectSent) return;
  // From the reply on, packets of the connection may be on their way.
  const bool quiet = state_ < State::kReplyReceived;
  Enter(quiet && reject.reason != RejectReason::kStaleConnection ? State::kIdle : State::kTimewait);
  Notify(Notice::kRejected, reject);
}

void Association::OnDisconnect(const Message& request) {
  if (request.receiver_qp != local_.qp) return;
  if (state_ == State::kTimewait) {
    transaction_ = request.transaction;
    Send({.kind = Kind::kDisconnectReply});
  } else if (state_ == State::kReplySent || state_ == State::kEstablished ||
             state_ == State::kDisconnectSent) {
    transaction_ = request.transaction;
    Enter(State::kDisconnectReceived);
    Notify(Notice::kDisconnected, request);
  }
}

void Association::OnTimeout() {
  if (state_ == State::kTimewait) {
    Enter(State::kIdle);
    Notify(Notice::kTimewaitOver);
  } else if (retries_left_ > 0) {
    --retries_left_;
    manager_.Send(path_.route, unanswered_);
    timer_.Set(manager_.events_.now() + patience_);
  } else if (state_ == State::kDisconnectSent) {
    Enter(State::kTimewait);
    Notify(Notice::kDisconnectUnanswered);
  } else {
    Enter(State::kIdle);
    Notify(Notice::kUnanswered);
  }
}

Message Association::Addressed(Message message) const {
  message.transaction = transaction_;
  message.sender_id = id_;
  message.receiver_id = remote_id_;
  message.service_id = service_id_;
  message.guid = manager_.identity_.guid;
  return message;
}

void Association::Send(Message message) {
  manager_.Send(path_.route, Addressed(std::move(message)));
}

void Association::SendUntilAnswered(Message message, State next) {
  Enter(next);
  unanswered_ = Addressed(std::move(message));
  retries_left_ = max_retries_;
  manager_.Send(path_.route, unanswered_);
  timer_.Set(manager_.events_.now() + patience_);
}

void Association::SendReject(RejectReason reason, PrivateData data) {
  Subject subject = state_ == State::kReplyReceived ? Subject::kReply : Subject::kOther;
  if (state_ == State::kRequestReceived) subject = Subject::kRequest;
  Send({.kind = Kind::kReject,
        .subject = subject,
        .reason = reason,
        .private_data = std::move(data)});
}

void Association::Enter(State state) {
  state_ = state;
  timer_.Cancel();
  if (state == State::kTimewait) timer_.Set(manager_.events_.now() + DurationOf(path_.ack_timeout));
  if (state == State::kIdle || state == State::kTimewait) manager_.ReleaseRemoteQp(*this);
  if (state == State::kIdle && std::exchange(known_by_origin_, false)) {
    manager_.by_origin_.erase({path_.route.destination.bytes, remote_id_});
  }
}

void Association::Notify(Notice notice, const Message& cause) const {
  if (handler_) handler_(notice, cause);
}

}  // namespace fauxnic::cm
