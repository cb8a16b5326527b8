#include "transport/cm/manager.h"

namespace fauxnic::cm {

Manager::Manager(Simulation& simulation, const Identity& identity, Sender send, Listener listener)
    : events_(simulation.events),
      identity_(identity),
      send_(std::move(send)),
      listener_(std::move(listener)),
      random_(simulation.seed, "cm", identity.guid),
      timewait_(simulation.events, [this](const Origin& origin) { by_origin_.erase(origin); }) {}

void Manager::OnDatagram(const Route& back, const Datagram& datagram) {
  const std::optional<Message> message = Decode(datagram);
  if (!message) return;
  if (message->kind == Kind::kRequest || message->kind == Kind::kLookup) {
    OnOpening(back, *message);
  } else if (Association* const association = Find(back, *message)) {
    association->OnMessage(*message);
  } else if (message->kind == Kind::kDisconnect) {
    AnswerStray(back, *message, {.kind = Kind::kDisconnectReply});
  }
}

void Manager::OnOpening(const Route& back, const Message& message) {
  const auto known = by_origin_.find({back.destination.bytes, message.sender_id});
  if (known == by_origin_.end()) {
    if (message.kind == Kind::kRequest && RejectIfStale(back, message)) return;
    listener_(std::make_unique<Association>(*this, back, message), message);
  } else if (known->second != nullptr) {
    known->second->OnMessage(message);
  } else {
    AnswerStray(back, message,
                {.kind = Kind::kReject,
                 .subject = Subject::kRequest,
                 .reason = RejectReason::kStaleConnection});
  }
}

Association* Manager::Find(const Route& back, const Message& message) const {
  if (message.kind == Kind::kReject && message.reason == RejectReason::kTimeout) {
    const auto found = by_origin_.find({back.destination.bytes, message.sender_id});
    return found != by_origin_.end() ? found->second : nullptr;
  }
  const auto found = by_id_.find(message.receiver_id);
  return found != by_id_.end() && found->second->IsWith(back.destination, message.sender_id)
             ? found->second
             : nullptr;
}

void Manager::AnswerStray(const Route& back, const Message& stray, Message answer) {
  answer.transaction = stray.transaction;
  answer.sender_id = stray.receiver_id;
  answer.receiver_id = stray.sender_id;
  Send(back, answer);
}

// IDs are random, so that a late datagram is unlikely to find a stranger. 0 means none.
uint32_t Manager::Enrol(Association& association) {
  while (true) {
    const auto id = static_cast<uint32_t>(random_.Next());
    if (id != 0 && by_id_.emplace(id, &association).second) return id;
  }
}

void Manager::Remember(const Origin& origin, Time until) {
  by_origin_[origin] = nullptr;
  timewait_.Push(until, origin);
}

void Manager::ClaimRemoteQp(Association& association) {
  by_remote_qp_[{association.remote_guid_, association.remote_.qp}] = &association;
}

void Manager::ReleaseRemoteQp(const Association& association) {
  const auto found = by_remote_qp_.find({association.remote_guid_, association.remote_.qp});
  if (found != by_remote_qp_.end() && found->second == &association) by_remote_qp_.erase(found);
}

// A queue pair has one connection. If its owner offers it again, it must have forgotten that one.
bool Manager::RejectIfStale(const Route& back, const Message& message) {
  const auto found = by_remote_qp_.find({message.guid, message.offer.qp});
  if (found == by_remote_qp_.end()) return false;
  AnswerStray(back, message,
              {.kind = Kind::kReject,
               .subject = message.kind == Kind::kRequest ? Subject::kRequest : Subject::kReply,
               .reason = RejectReason::kStaleConnection});
  Association& older = *found->second;
  if (older.state() == Association::State::kEstablished) older.Disconnect();
  return true;
}

}  // namespace fauxnic::cm
