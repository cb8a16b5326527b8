// The part of ReliableRequester that only selective repeat uses.

#include <algorithm>
#include <utility>

#include "transport/reliable_requester.h"
#include "transport/syndrome.h"

namespace fauxnic {

// The congestion window doesn't hold these back, since it can't open until they arrive.
PacketPtr ReliableRequester::NextLostPacket() {
  while (const std::optional<uint64_t> sequence = selective_->scoreboard.TakeLost()) {
    const size_t position = SpanOf(*sequence);
    const uint64_t number = oldest_ + position;
    if (stopped_ || (defect_ && number >= defect_->request)) continue;

    const Span span = spans_[position];
    const auto index = static_cast<uint32_t>(*sequence - span.first);
    PacketPtr packet = Build(*work_.Find(number), index, WrapPsn(*sequence));
    if (!packet) {
      NoteDefect({.request = number, .status = WorkStatus::kLocalProtection});
      continue;
    }
    ReportLoss(false);
    packet->resent = true;
    ++context_.counters.retransmits;
    selective_->scoreboard.OnSent(*sequence);
    packet->ack_request = !span.fetches;
    return packet;
  }
  return nullptr;
}

void ReliableRequester::OnSelectiveResponse(PacketPtr packet) {
  const bool data = OpcodeOf(*packet).kind != PacketKind::kAcknowledge;
  const bool ack = !data && syndrome::IsAck(packet->syndrome);
  const bool gap = !data && packet->syndrome == syndrome::kSequenceError;
  const std::optional<uint64_t> sequence = OutstandingSequence(packet->psn);
  if (sequence) selective_->scoreboard.OnArrivedBefore(*sequence + (data || ack ? 1 : 0));
  if (gap) OnSelectiveNak(*packet);
  if (selective_->scoreboard.found_losses()) context_.owner.WakeRequester();
  if (!sequence) return;

  const uint64_t before = acknowledged_;
  const uint64_t executed = ack ? *sequence + 1 : *sequence;
  selective_->executed = std::max(selective_->executed, executed);
  AcknowledgeBefore(selective_->executed);
  if (!ack && !gap) selective_->responses.Hold(packet, WrapPsn(acknowledged_));
  AcceptHeldResponses();

  // The count starts afresh at each gap: what is held beyond it may be from before going back.
  if (acknowledged_ > before) selective_->overtaken = 0;
  if (executed > acknowledged_ &&
      selective_->overtaken++ >= context_.connection.reorder_tolerance) {
    OnImpliedNak();
  }
}

// The packet that it names is news even if the gap is known to have been filled.
void ReliableRequester::OnSelectiveNak(const Packet& nak) {
  ++context_.counters.naks_received;
  const std::optional<uint64_t> arrived = OutstandingSequence(nak.msn);
  if (arrived) selective_->scoreboard.OnArrived(*arrived);
}

void ReliableRequester::AcceptHeldResponses() {
  while (!stopped_) {
    PacketPtr packet = selective_->responses.Take(WrapPsn(acknowledged_));
    if (!packet) return;
    if (OpcodeOf(*packet).kind == PacketKind::kAcknowledge) {
      OnAcknowledge(acknowledged_, packet->syndrome);
    } else {
      OnFetchedData(std::move(packet));
    }
    if (!stopped_) AcknowledgeBefore(selective_->executed);
  }
}

}  // namespace fauxnic
