#include "sim/report/latency_ledger.h"

#include <algorithm>
#include <ranges>

#include "transport/psn.h"

namespace fauxnic {

void LatencyCharges::Charge(Stage stage) {
  if (stage.until <= charged_until) return;
  spent[static_cast<size_t>(stage.cause)] += stage.until - charged_until;
  charged_until = stage.until;
}

void LatencyCharges::Charge(Stages stages) {
  for (const Stage stage : stages) Charge(stage);
}

void LatencyCharges::Close(Delay cause, Time now, Time visible_at) {
  // Without a reply to wait for, a request completes while its last packet is still leaving.
  if (charged_until > visible_at) {
    spent[static_cast<size_t>(Delay::kWire)] -= charged_until - visible_at;
  }
  Charge({cause, now});
  Charge({Delay::kPcie, visible_at});
}

// A reset forgets requests without a word, which shows here.
void LatencyLedger::OnPosted(Time posted_at, size_t ahead, bool local, Stages stages) {
  while (messages_.size() > ahead) DropOldest();
  if (ahead == 0) newest_read_response_.reset();
  messages_.Push({{.charged_until = posted_at}});
  messages_.back().local = local;
  messages_.back().Charge(stages);
}

void LatencyLedger::OnRequestSent(Opcode opcode, uint32_t psn, Stages stages) {
  // A local request counts as having gone with the packet before.
  for (; sent_.passed < messages_.size() && messages_[sent_.passed].local; ++sent_.passed) {
    messages_[sent_.passed].psn = WrapPsn(psn - 1);
    messages_[sent_.passed].first_psn = psn;
  }
  if (sent_.passed == messages_.size()) return;
  Message& message = messages_[sent_.passed];
  message.Charge({Delay::kQueues, sent_.last_passed_at});
  message.Charge(stages);
  if (opcode.first) message.first_psn = psn;
  if (!opcode.last) return;
  message.psn = psn;
  message.fetches = opcode.awaits_response();
  sent_ = {sent_.passed + 1, message.charged_until};
}

// It holds up both its own message and the one that is being sent.
void LatencyLedger::OnRequestResent(uint32_t psn, Time until) {
  const auto sent = std::views::iota(size_t{0}, sent_.passed);
  const auto later = std::ranges::partition_point(
      sent, [&](size_t index) { return PsnAhead(messages_[index].first_psn, psn) <= 0; });
  if (later != sent.begin()) {
    Message& owner = messages_[*later - 1];
    if (owner.fetches || PsnAhead(psn, owner.psn) <= 0) {
      owner.repaired = true;
      owner.Charge({Delay::kRecovery, until});
    }
  }
  if (sent_.passed < messages_.size()) {
    messages_[sent_.passed].Charge({Delay::kQueues, sent_.last_passed_at});
    messages_[sent_.passed].Charge({Delay::kRecovery, until});
  }
}

void LatencyLedger::OnRequestReceived(uint32_t psn, Stages stages) {
  for (; received_.passed < sent_.passed; ++received_.passed) {
    Message& message = messages_[received_.passed];
    if (PsnAhead(psn, message.psn) < 0) return;
    if (psn == message.psn) message.Charge(stages);
  }
}

void LatencyLedger::OnResponseSent(Opcode opcode, uint32_t psn, Stages stages) {
  if (opcode.kind == PacketKind::kReadResponse) {
    if (newest_read_response_ && PsnAhead(psn, *newest_read_response_) <= 0) {
      if (answered_.passed < sent_.passed) {
        messages_[answered_.passed].Charge({Delay::kRecovery, stages.back().until});
      }
      return;
    }
    newest_read_response_ = psn;
  }
  OnResponse(answered_, opcode, psn, stages);
}

// Each response has been charged for as it left, so only the last one's flight remains.
void LatencyLedger::OnResponseReceived(Opcode opcode, uint32_t psn, Stages stages) {
  if (opcode.last) OnResponse(answer_received_, opcode, psn, stages);
}

// A response ends every send and write up to its PSN, and a read only if it is its last.
void LatencyLedger::OnResponse(Checkpoint& checkpoint, Opcode opcode, uint32_t psn, Stages stages) {
  while (checkpoint.passed < sent_.passed) {
    Message& message = messages_[checkpoint.passed];
    if (PsnAhead(psn, message.psn) < 0) return;
    if (message.fetches && &checkpoint == &answered_) {
      message.Charge({Delay::kQueues, checkpoint.last_passed_at});
    }
    if (message.repaired) message.Charge({Delay::kRecovery, stages.front().until});
    message.Charge(stages);
    if (message.fetches && !opcode.last) return;
    checkpoint = {checkpoint.passed + 1, message.charged_until};
  }
}

void LatencyLedger::OnCompleted(Time now, Time visible_at, bool counts) {
  if (messages_.empty()) return;
  Message& message = messages_.front();
  message.Close(message.repaired ? Delay::kRecovery : Delay::kNic, now, visible_at);
  if (counts) Add(message);
  DropOldest();
}

void LatencyLedger::Add(const LatencyCharges& charges) {
  for (size_t i = 0; i < totals_.size(); ++i) {
    totals_[i] += static_cast<double>(charges.spent[i].count());
  }
}

void LatencyLedger::DropOldest() {
  messages_.DropFront();
  for (Checkpoint* checkpoint : {&sent_, &received_, &answered_, &answer_received_}) {
    if (checkpoint->passed > 0) --checkpoint->passed;
  }
}

}  // namespace fauxnic
