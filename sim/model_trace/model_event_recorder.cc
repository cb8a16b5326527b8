#include "sim/model_trace/model_event_recorder.h"

#include <utility>

#include "sim/model_trace/jetty_follower.h"
#include "sim/model_trace/request_follower.h"
#include "transport/opcode.h"

namespace fauxnic {

ModelEventRecorder::ModelEventRecorder(Emit emit)
    : emit_(std::move(emit)), jetties_(std::make_unique<JettyFollower>(emit_)) {}

ModelEventRecorder::~ModelEventRecorder() = default;

RequestFollower* ModelEventRecorder::FollowerOf(uint32_t serial) const {
  const auto found = followed_.find(serial);
  return found == followed_.end() ? nullptr : found->second.requests.get();
}

RequestFollower* ModelEventRecorder::OwnerOf(const Packet& packet) const {
  const auto sender = followed_.find(packet.sender);
  if (sender == followed_.end() || packet.opcode == kCongestionNoticeOpcode) return nullptr;
  return OpcodeOf(packet).is_response() ? FollowerOf(sender->second.requester)
                                        : sender->second.requests.get();
}

void ModelEventRecorder::On(Time /*now*/, const event::QpCreated& event) {
  if (event.connectionless) return jetties_->ledger().OnCreated(event.qp);
  const bool reliable = event.service != "UC" && event.service != "UD";
  followed_[event.qp.serial].requests =
      std::make_unique<RequestFollower>(event.qp, reliable, emit_);
}

void ModelEventRecorder::On(Time /*now*/, const event::QpDestroyed& event) {
  followed_.erase(event.qp.serial);
  jetties_->ledger().OnDestroyed(event.qp);
}

void ModelEventRecorder::On(Time /*now*/, const event::QpReset& event) {
  jetties_->ledger().OnReset(event.qp);
}

void ModelEventRecorder::On(Time /*now*/, const event::RequestPacketLeaving& event) {
  jetties_->ledger().On(event);
}

void ModelEventRecorder::On(Time /*now*/, const event::RequestAnswered& event) {
  jetties_->ledger().On(event);
}

void ModelEventRecorder::On(Time now, const event::SendPosted& event) {
  if (jetties_->ledger().Follows(event.qp)) return jetties_->On(now, event);
  if (RequestFollower* const owner = FollowerOf(event.qp.serial)) owner->OnPosted(now, event);
}

void ModelEventRecorder::On(Time now, const event::PacketSent& event) {
  if (IsOfJetties(ServiceOf(event.packet))) return jetties_->On(now, event);
  if (RequestFollower* const owner = OwnerOf(event.packet)) owner->OnSent(now, event);
}

void ModelEventRecorder::On(Time now, const event::PacketDropped& event) {
  if (IsOfJetties(ServiceOf(event.packet))) return jetties_->On(now, event);
  last_drop_ = Sighting{now, event.packet.sender, event.packet.psn};
  if (RequestFollower* const owner = OwnerOf(event.packet)) owner->OnDropped(now, event);
}

// A queue pair has also dealt with a packet that it has just dropped.
void ModelEventRecorder::On(Time now, const event::PacketReceived& event) {
  if (jetties_->ledger().Follows(event.qp)) return jetties_->On(now, event);
  const bool dropped =
      std::exchange(last_drop_, std::nullopt) == Sighting{now, event.sender, event.psn};
  uint32_t requester = event.qp.serial;
  if (!kOpcodesOfServices[event.opcode].is_response()) {
    requester = event.sender;
    const auto responder = followed_.find(event.qp.serial);
    if (responder != followed_.end() && !dropped) responder->second.requester = requester;
  }
  RequestFollower* const owner = FollowerOf(requester);
  if (owner == nullptr) return;
  owner->Charge(event);
  if (!dropped) owner->OnAccepted(now, event);
}

void ModelEventRecorder::On(Time now, const event::SendCompleted& event) {
  if (jetties_->ledger().Follows(event.qp)) return jetties_->On(now, event);
  if (RequestFollower* const owner = FollowerOf(event.qp.serial)) owner->OnCompleted(now, event);
}

}  // namespace fauxnic
