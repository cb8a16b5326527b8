#include "sim/model_trace/request_follower.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "sim/model_trace/packet_lines.h"
#include "transport/opcode.h"
#include "transport/psn.h"
#include "transport/syndrome.h"

namespace fauxnic {
namespace {

using trace::ModelEvent;

// Nothing answers an unreliable message, so it is still on its way after it has retired.
constexpr uint64_t kUnansweredRemembered = 4096;

}  // namespace

// A reset forgets requests without a word, which shows here.
void RequestFollower::OnPosted(Time now, const event::SendPosted& event) {
  retired_ = posted_ - event.ahead;
  ForgetRetired();
  ledger_.OnPosted(event.posted_at, event.ahead, event.local, event.stages);
  if (!event.local) unsent_.Push(posted_);
  emit_(qp_, now,
        {.event = ModelEvent::kDoorbell,
         .request = posted_++,
         .takes = TimeLeftIn(event.stages, now)});
}

void RequestFollower::OnSent(Time now, const event::PacketSent& event) {
  const Packet& packet = event.packet;
  const Opcode opcode = OpcodeOf(packet);
  if (!opcode.is_response()) {
    return packet.resent ? OnRequestResent(now, event) : OnRequestSent(now, event);
  }
  if (syndrome::IsAck(packet.syndrome)) ledger_.OnResponseSent(opcode, packet.psn, event.stages);
  const ModelEvent line = LineAbout(packet, ModelEvent::kReplied, TimeLeftIn(event.stages, now));
  if (Acknowledge(now, line, replied_) && (opcode.first || opcode.last)) Tell(now, line);
}

void RequestFollower::OnRequestSent(Time now, const event::PacketSent& event) {
  const Packet& packet = event.packet;
  const Opcode opcode = OpcodeOf(packet);
  last_resent_.reset();
  ledger_.OnRequestSent(opcode, packet.psn, event.stages);
  if (opcode.first && !unsent_.empty()) {
    // After a reset, the PSNs of unanswered messages mean nothing.
    if (!reliable_ && !messages_.empty() &&
        PsnAhead(packet.psn, messages_.back().latest_psn) != 1) {
      messages_ = {};
    }
    messages_.Push(
        {.request = unsent_.Pop(), .first_psn = packet.psn, .fetches = opcode.awaits_response()});
  }
  if (messages_.empty()) return;
  messages_.back().latest_psn = packet.psn;
  messages_.back().whole = opcode.last;
  if (opcode.first || opcode.last) {
    Tell(now, LineAbout(packet, ModelEvent::kSent, TimeLeftIn(event.stages, now)));
  }
  if (const auto completed = std::exchange(leaving_, std::nullopt)) Retire(now, *completed);
}

void RequestFollower::OnRequestResent(Time now, const event::PacketSent& event) {
  const Packet& packet = event.packet;
  const Opcode opcode = OpcodeOf(packet);
  ledger_.OnRequestResent(packet.psn, event.stages.back().until);
  const bool goes_on = std::exchange(last_resent_, packet.psn) == WrapPsn(packet.psn - 1);
  if (opcode.first || opcode.last || !goes_on) {
    Tell(now, LineAbout(packet, ModelEvent::kResent, TimeLeftIn(event.stages, now)));
  }
}

void RequestFollower::Charge(const event::PacketReceived& event) {
  const Opcode opcode = kOpcodesOfServices[event.opcode];
  if (!opcode.is_response()) {
    if (opcode.last) ledger_.OnRequestReceived(event.psn, event.stages);
  } else if (syndrome::IsAck(event.syndrome)) {
    ledger_.OnResponseReceived(opcode, event.psn, event.stages);
  }
}

void RequestFollower::OnAccepted(Time now, const event::PacketReceived& event) {
  const Opcode opcode = kOpcodesOfServices[event.opcode];
  const ModelEvent line = LineAbout(event, now);
  if (opcode.is_response()) {
    if (Acknowledge(now, line, answered_) && opcode.last) Tell(now, line);
  } else if (opcode.last) {
    Tell(now, line);
  }
}

// Any response acknowledges the sends and writes before its PSN, so each of those gets a line.
// Returns whether it is news to its own request, as an ACK within a message is not.
bool RequestFollower::Acknowledge(Time now, const ModelEvent& response, uint64_t& covered) {
  const uint32_t psn = response.psn.value_or(0);
  const size_t count = CountUpTo(psn);
  if (count == 0) return false;
  size_t first = count - 1;
  while (first > 0 && messages_[first - 1].request >= covered) --first;
  for (; first + 1 < count; ++first) {
    if (messages_[first].fetches) continue;
    ModelEvent implied = response;
    implied.request = messages_[first].request;
    implied.packet = ModelEvent::kAck;
    emit_(qp_, now, implied);
  }
  const Message& own = messages_[count - 1];
  const bool is_ack = response.packet == uint32_t{ModelEvent::kAck};
  const bool ends = is_ack && own.whole && PsnAhead(psn, own.latest_psn) >= 0;
  covered = std::max(covered, own.request + (ends ? 1 : 0));
  return ends || !is_ack;
}

// One loss has all that follows it dropped, which takes one line for each request.
void RequestFollower::OnDropped(Time now, const event::PacketDropped& event) {
  const uint32_t psn = event.packet.psn;
  const size_t count = CountUpTo(psn);
  if (count == 0) return;
  const uint64_t request = messages_[count - 1].request;
  if (std::exchange(last_drop_, Drop{request, event.reason, psn}) ==
      Drop{request, event.reason, WrapPsn(psn - 1)}) {
    return;
  }
  ModelEvent line = LineAbout(event.packet, ModelEvent::kDropped, Time::zero());
  line.reason = static_cast<uint32_t>(event.reason);
  Tell(now, line);
}

// An unreliable request completes as its last packet leaves, and the model tells of that first.
void RequestFollower::OnCompleted(Time now, const event::SendCompleted& event) {
  const bool has_packets = (!unsent_.empty() && unsent_.front() == retired_) ||
                           (!messages_.empty() && messages_.back().request == retired_);
  if (!reliable_ && has_packets && event.status == WorkStatus::kSuccess) {
    leaving_ = event;
  } else {
    Retire(now, event);
  }
}

void RequestFollower::Retire(Time now, const event::SendCompleted& event) {
  ModelEvent line = {.event = ModelEvent::kRetired,
                     .request = retired_++,
                     .status = static_cast<uint32_t>(event.status),
                     .takes = event.visible_at - now};
  const LatencyLedger::Totals before = ledger_.totals();
  ledger_.OnCompleted(now, event.visible_at, true);
  for (size_t i = 0; i < before.size(); ++i) {
    line.*ModelEvent::Causes()[i] =
        Time(std::llround(std::max(ledger_.totals()[i] - before[i], 0.0)));
  }
  emit_(qp_, now, line);
  ForgetRetired();
}

void RequestFollower::ForgetRetired() {
  while (!unsent_.empty() && unsent_.front() < retired_) unsent_.DropFront();
  const uint64_t kept = reliable_ ? 0 : kUnansweredRemembered;
  while (!messages_.empty() && messages_.front().request + kept < retired_) messages_.DropFront();
}

// How many of the messages begin no later than this. The last of them is the PSN's own.
size_t RequestFollower::CountUpTo(uint32_t psn) const {
  return *std::ranges::partition_point(
      std::views::iota(size_t{0}, messages_.size()),
      [&](size_t index) { return PsnAhead(psn, messages_[index].first_psn) >= 0; });
}

void RequestFollower::Tell(Time now, ModelEvent line) const {
  const size_t count = CountUpTo(line.psn.value_or(0));
  if (count == 0) return;
  line.request = messages_[count - 1].request;
  emit_(qp_, now, line);
}

}  // namespace fauxnic
