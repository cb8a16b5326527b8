#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/address.h"
#include "core/units.h"
#include "transport/connection.h"

// What can be chosen about the reliable datagram transport. docs/jetties.md describes it.
namespace fauxnic {

struct ChannelSettings {
  uint32_t window = 0;             // In packets, from the oldest unanswered one.
  uint32_t interleave = 0;         // How many of a queue's requests to one host take turns.
  uint32_t reorder_tolerance = 0;  // A packet that more than this many overtake is lost.
  Time min_timeout{};
  Time give_up_after{};  // For queues whose programs can't choose.
};

enum class Assurance : uint8_t {
  kUnreliable,  // Only sends, which complete as they leave.
  kReliable,
  kInOrder,  // Also executed in the order of posting.
};

struct InitiatorSettings {
  static constexpr uint8_t kEndlessRetries = 7;

  Assurance assurance = Assurance::kReliable;
  bool completes_in_order = true;
  uint8_t rnr_retry = kEndlessRetries;
  Time timeout = 500ms;  // A request fails when it has waited this long for an answer.
  uint64_t max_send = kMaxMessageSize;
  uint64_t max_transfer = kMaxMessageSize;  // For a read or a write.
};

struct TargetSettings {
  bool reliable = true;
  // A send must show it. Other requests show their segment's, unless this one `guards_memory` too.
  std::optional<uint32_t> token = {};
  bool guards_memory = false;
  uint8_t min_rnr_timer = 1;  // As in ibv_modify_qp(3).
  uint32_t header_room = 0;   // A send leaves this much of its receive alone, yet counts it.
  // If there is one, only the hosts that it passes may read and write.
  std::function<bool(HostId)> knows_peer = {};
};

}  // namespace fauxnic
