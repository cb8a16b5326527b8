#include "transport/congestion/agent.h"

#include <utility>

#include "transport/opcode.h"

namespace fauxnic {

// A datagram queue pair has no peer of its own, so the packet says whom to tell.
PacketPtr CongestionAgent::NoticeOf(const Packet& marked, const TransportContext& context) {
  PacketPtr notice = context.NewPacket({}, 0);
  notice->opcode = kCongestionNoticeOpcode;
  if (context.connection.service == Service::kDatagram) {
    notice->route = marked.route;
    std::swap(notice->route.source, notice->route.destination);
    notice->route.hop_limit = kDefaultHopLimit;
    notice->destination_qp = marked.source_qp;
  }
  notice->route.traffic_class &= ~ecn::kMask;
  return notice;
}

CongestionAgent::CongestionAgent(std::unique_ptr<CongestionControl> control, Rate port_rate,
                                 uint32_t switches)
    : control_(std::move(control)),
      signals_(control_->signals()),
      port_rate_(port_rate),
      switches_(switches) {}

void CongestionAgent::Prepare(Packet& packet) const {
  if (signals_.notice_interval) {
    packet.route.traffic_class = (packet.route.traffic_class & ~ecn::kMask) | ecn::kCapable;
  }
  // Only a reliable request is acknowledged, and nothing else could bring the reports back.
  const Service service = ServiceOf(packet);
  if (signals_.telemetry && (IsReliable(service) || service == Service::kReliableJetty) &&
      !OpcodeOf(packet).is_response()) {
    packet.AttachTelemetry(packet.pool->NewTelemetry(switches_));
    packet.collects_telemetry = true;
  }
}

// After a resend nobody can tell which copy an acknowledgement answers (Karn's rule).
void CongestionAgent::OnDeparture(Time now, const Packet& packet, uint64_t sequence) {
  if (packet.resent) {
    while (!departures_.empty()) departures_.DropFront();
  } else if (packet.ack_request) {
    departures_.Push({.sequence = sequence, .time = now + port_rate_.TimeFor(packet.wire_size)});
  }
}

void CongestionAgent::OnAck(Time now, const Packet& packet, AckSample sample) {
  acknowledged_ = sample.acknowledged;
  const uint64_t sequence = acknowledged_ - 1;
  sample.switches = packet.switches_passed();
  for (; !departures_.empty() && departures_.front().sequence <= sequence;
       departures_.DropFront()) {
    if (departures_.front().sequence == sequence)
      sample.round_trip = now - departures_.front().time;
  }
  if (const Telemetry* telemetry = packet.telemetry()) sample.telemetry = telemetry->reports();
  control_->OnAck(now, sample);
}

bool CongestionAgent::OnArrival(Time now, Packet& packet) {
  if (packet.collects_telemetry) to_echo_ = packet.DetachTelemetry();
  const bool marked = (packet.route.traffic_class & ecn::kMask) == ecn::kCongested;
  if (!marked || !signals_.notice_interval || now < next_notice_at_) return false;
  next_notice_at_ = now + *signals_.notice_interval;
  return true;
}

void CongestionAgent::Echo(Packet& reply) {
  if (to_echo_) reply.AttachTelemetry(std::move(to_echo_));
}

}  // namespace fauxnic
