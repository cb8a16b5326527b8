#include "sim/report/jetty_ledger.h"

#include <utility>

#include "transport/datagram/header.h"
#include "transport/psn.h"
#include "transport/syndrome.h"

namespace fauxnic {
namespace {

uint64_t KeyOf(HostId from, HostId to) { return uint64_t{from} << 32 | to; }

HostId HostOf(const IpAddress& address) { return HostAt(address).value_or(UINT32_MAX); }

}  // namespace

void JettyLedger::OnReset(const QpId& qp) {
  if (Follows(qp)) queues_[qp.serial].messages.clear();
}

JettyLedger::Message* JettyLedger::Find(const QpId& qp, uint64_t position) {
  const auto queue = queues_.find(qp.serial);
  if (queue == queues_.end()) return nullptr;
  const auto message = queue->second.messages.find(position);
  return message != queue->second.messages.end() ? &message->second : nullptr;
}

JettyLedger::Message* JettyLedger::Find(HostId from, HostId to, uint32_t psn) {
  const auto window = windows_.find(KeyOf(from, to));
  if (window == windows_.end()) return nullptr;
  const auto& [floor, owners] = window->second;
  const uint32_t index = WrapPsn(psn - floor);
  return index < owners.size() ? Find(owners[index].qp, owners[index].request) : nullptr;
}

JettyLedger::Message* JettyLedger::Find(const Packet& packet) {
  if (ServiceOf(packet) != Service::kReliableJetty) return nullptr;
  const HostId source = HostOf(packet.route.source);
  const HostId destination = HostOf(packet.route.destination);
  return OpcodeOf(packet).is_response() ? Find(destination, source, packet.psn)
                                        : Find(source, destination, packet.psn);
}

std::optional<JettyLedger::Request> JettyLedger::OwnerOf(const Packet& packet) {
  const Message* const message = Find(packet);
  return message != nullptr ? std::optional(message->request) : std::nullopt;
}

std::optional<JettyLedger::Request> JettyLedger::On(const event::SendPosted& event) {
  const auto queue = queues_.find(event.qp.serial);
  if (queue == queues_.end()) return std::nullopt;
  Message& message = queue->second.messages[event.position];
  message.request = {event.qp, event.position, queue->second.posted++};
  message.charged_until = event.posted_at;
  message.Charge(event.stages);
  return message.request;
}

void JettyLedger::Number(const Packet& packet, const event::RequestPacketLeaving& owner) {
  auto& [floor, owners] =
      windows_[KeyOf(HostOf(packet.route.source), HostOf(packet.route.destination))];
  const uint32_t newer_floor = WrapPsn(packet.psn - packet.floor_distance);
  for (; PsnAhead(newer_floor, floor) > 0 && !owners.empty(); floor = WrapPsn(floor + 1)) {
    owners.DropFront();
  }
  if (owners.empty()) floor = newer_floor;
  const int32_t first = PsnAhead(packet.psn, floor);
  if (first < 0) return;
  const size_t end = first + datagram::PsnsOf(packet);
  while (owners.size() < end) owners.Push({});
  for (size_t i = first; i < end; ++i) owners[i] = owner;
}

std::optional<JettyLedger::Request> JettyLedger::On(const event::PacketSent& event) {
  const Packet& packet = event.packet;
  const Opcode opcode = OpcodeOf(packet);
  if (opcode.is_response()) {
    Message* const message = Find(packet);
    if (message == nullptr) return std::nullopt;
    // An acknowledgement within a message tells nothing of its end.
    if (opcode.kind != PacketKind::kAcknowledge) message->Charge(event.stages);
    return message->request;
  }
  const auto owner = std::exchange(leaving_, std::nullopt);
  if (!owner) return std::nullopt;
  Message* const message = Find(owner->qp, owner->request);
  if (message == nullptr) return std::nullopt;
  if (ServiceOf(packet) == Service::kReliableJetty) Number(packet, *owner);

  Time& last_sent_at = queues_[owner->qp.serial].last_sent_at;
  if (packet.resent) {
    message->repaired = true;
    message->Charge({Delay::kRecovery, event.stages.back().until});
  } else {
    message->Charge({Delay::kQueues, last_sent_at});
    message->Charge(event.stages);
    if (opcode.last) last_sent_at = message->charged_until;
  }
  return message->request;
}

std::span<const JettyLedger::Request> JettyLedger::On(const event::PacketReceived& event) {
  const Opcode opcode = kOpcodesOfServices[event.opcode];
  concerned_.clear();
  for (const event::RequestAnswered& answered : answered_) {
    Message* const message = Find(answered.qp, answered.request);
    if (message == nullptr) continue;
    // Until its answer left, it was with the target, or else being repaired.
    const bool refused = !syndrome::IsAck(event.syndrome);
    message->Charge(
        {message->repaired ? Delay::kRecovery : Delay::kNic, event.stages.front().until});
    message->Charge(event.stages);
    message->repaired = message->repaired || refused;
    concerned_.push_back(message->request);
  }
  answered_.clear();

  const auto sender = queues_.find(event.sender);
  if (opcode.is_response() || !opcode.last || sender == queues_.end()) return concerned_;
  const bool numbered = static_cast<Service>(event.opcode >> 5) == Service::kReliableJetty;
  if (Message* const message =
          numbered ? Find(sender->second.qp.host, event.qp.host, event.psn) : nullptr) {
    message->Charge(event.stages);
    concerned_.push_back(message->request);
  }
  return concerned_;
}

std::optional<JettyLedger::Request> JettyLedger::On(Time now, const event::SendCompleted& event,
                                                    LatencyCharges& charges) {
  Message* const message = Find(event.qp, event.position);
  if (message == nullptr) return std::nullopt;
  message->Close(message->repaired ? Delay::kRecovery : Delay::kNic, now, event.visible_at);
  charges = *message;
  const Request request = message->request;
  queues_[event.qp.serial].messages.erase(event.position);
  return request;
}

}  // namespace fauxnic
