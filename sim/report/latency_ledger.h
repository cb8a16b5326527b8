#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/delay.h"
#include "core/fifo.h"
#include "core/prefetch.h"
#include "transport/opcode.h"

namespace fauxnic {

// Puts each moment of one message's latency down to one cause. It is charged for a stage only from
// where its last stage ended, so stages that overlap never count twice.
struct LatencyCharges {
  void Charge(Stage stage);
  void Charge(Stages stages);
  // It retires now, having waited for `cause`.
  void Close(Delay cause, Time now, Time visible_at);

  Time charged_until{};
  std::array<Time, kDelayNames.size()> spent{};
};

// Follows one queue pair's messages there and back, and charges them.
class LatencyLedger {
 public:
  // Sums over messages, in picoseconds. They can pass the range of Time.
  using Totals = std::array<double, kDelayNames.size()>;

  void OnPosted(Time posted_at, size_t ahead, bool local, Stages stages);

  void OnRequestSent(Opcode opcode, uint32_t psn, Stages stages);
  void OnRequestResent(uint32_t psn, Time until);
  void OnRequestReceived(uint32_t psn, Stages stages);
  // These two are not for NAKs.
  void OnResponseSent(Opcode opcode, uint32_t psn, Stages stages);
  void OnResponseReceived(Opcode opcode, uint32_t psn, Stages stages);

  // Of the oldest message, which adds to the totals if it `counts`.
  void OnCompleted(Time now, Time visible_at, bool counts);

  // Adds to the totals.
  void Add(const LatencyCharges& charges);

  // Frees the memory of messages that will never complete.
  void Close() { messages_ = {}; }

  void AddNextTo(Footprint& footprint) const {
    if (sent_.passed == messages_.size()) return;
    footprint.Follow(Footprint::kObserved, &messages_[sent_.passed], sizeof(Message));
  }

  // A packet seldom needs what follows this.
  const void* end_of_checkpoints() const { return messages_.first_slot(); }

  const Totals& totals() const { return totals_; }

 private:
  struct Message : LatencyCharges {
    uint32_t first_psn = 0;
    uint32_t psn = 0;  // Of its last request packet.
    bool fetches = false;
    bool local = false;
    bool repaired = false;  // Some of it was sent again.
  };

  // A point that messages pass in order.
  struct Checkpoint {
    size_t passed = 0;  // Among messages_.
    Time last_passed_at{};
  };

  void OnResponse(Checkpoint& checkpoint, Opcode opcode, uint32_t psn, Stages stages);
  void DropOldest();

  std::optional<uint32_t> newest_read_response_;  // Its PSN.
  Checkpoint sent_;
  Checkpoint received_;
  Checkpoint answered_;
  Checkpoint answer_received_;
  Fifo<Message> messages_;
  Totals totals_{};
};

}  // namespace fauxnic
