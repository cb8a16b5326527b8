#include "sim/model_trace/jetty_follower.h"

#include "sim/model_trace/packet_lines.h"

namespace fauxnic {

void JettyFollower::Tell(const std::optional<JettyLedger::Request>& request, Time now,
                         trace::ModelEvent line) const {
  if (!request) return;
  line.request = request->ordinal;
  emit_(request->qp, now, line);
}

void JettyFollower::On(Time now, const event::SendPosted& event) {
  Tell(ledger_.On(event), now,
       {.event = trace::ModelEvent::kDoorbell, .takes = TimeLeftIn(event.stages, now)});
}

void JettyFollower::On(Time now, const event::PacketSent& event) {
  using enum trace::ModelEvent::Step;
  const Packet& packet = event.packet;
  const Opcode opcode = OpcodeOf(packet);
  const std::optional<JettyLedger::Request> request = ledger_.On(event);
  if (!opcode.first && !opcode.last && !packet.resent) return;
  const trace::ModelEvent::Step sent = packet.resent ? kResent : kSent;
  Tell(request, now,
       LineAbout(packet, opcode.is_response() ? kReplied : sent, TimeLeftIn(event.stages, now)));
}

void JettyFollower::On(Time now, const event::PacketDropped& event) {
  trace::ModelEvent line = LineAbout(event.packet, trace::ModelEvent::kDropped, Time::zero());
  line.reason = static_cast<uint32_t>(event.reason);
  Tell(ledger_.OwnerOf(event.packet), now, line);
}

void JettyFollower::On(Time now, const event::PacketReceived& event) {
  for (const JettyLedger::Request& request : ledger_.On(event)) {
    Tell(request, now, LineAbout(event, now));
  }
}

void JettyFollower::On(Time now, const event::SendCompleted& event) {
  LatencyCharges charges;
  const std::optional<JettyLedger::Request> request = ledger_.On(now, event, charges);
  trace::ModelEvent line = {.event = trace::ModelEvent::kRetired,
                            .status = static_cast<uint32_t>(event.status),
                            .takes = event.visible_at - now};
  for (size_t i = 0; i < charges.spent.size(); ++i) {
    line.*trace::ModelEvent::Causes()[i] = std::max(charges.spent[i], Time::zero());
  }
  Tell(request, now, line);
}

}  // namespace fauxnic
