#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/counters.h"
#include "core/delay.h"
#include "core/units.h"
#include "traces/objects.h"

namespace fauxnic::trace {

namespace internal {

// Numbers them from 0.
template <size_t Count>
constexpr std::array<Name, Count> Numbered(const std::array<std::string_view, Count>& texts) {
  std::array<Name, Count> names{};
  for (uint32_t i = 0; i < Count; ++i) names[i] = {i, texts[i]};
  return names;
}

inline constexpr auto kStepNames = Numbered(std::to_array<std::string_view>(
    {"doorbell", "sent", "resent", "arrived", "replied", "answered", "dropped", "retired"}));
inline constexpr auto kPacketNames = Numbered(std::to_array<std::string_view>(
    {"first", "middle", "last", "only", "first_response", "middle_response", "last_response",
     "only_response", "ack", "sequence_nak", "rnr_nak", "invalid_nak", "access_nak",
     "operation_nak"}));
inline constexpr auto kReasonNames = Numbered(kDropReasonNames);

}  // namespace internal

inline constexpr OneOf kModelSteps = {internal::kStepNames};
inline constexpr OneOf kPacketRoles = {internal::kPacketNames};
inline constexpr OneOf kDropReasons = {internal::kReasonNames};

// A step in the life of a send request, which only the model can see. It is described as in
// objects.h, and docs/trace_views.md defines it. A replay passes over it.
struct ModelEvent {
  enum Step : uint8_t {
    kDoorbell,
    kSent,
    kResent,
    kArrived,
    kReplied,
    kAnswered,
    kDropped,
    kRetired,
  };
  enum PacketRole : uint8_t {
    kFirst,
    kMiddle,
    kLast,
    kOnly,
    kFirstResponse,
    kMiddleResponse,
    kLastResponse,
    kOnlyResponse,
    kAck,
    kSequenceNak,
    kRnrNak,
    kInvalidNak,
    kAccessNak,
    kOperationNak,
  };

  static constexpr std::string_view kOp = "model";
  static void Describe(auto& visitor) {
    visitor.Required("event", &ModelEvent::event, kModelSteps);
    visitor.MayUse("qp", &ModelEvent::qp, Kind::kQp);
    visitor.Optional("request", &ModelEvent::request);
    visitor.Optional("packet", &ModelEvent::packet, kPacketRoles);
    visitor.Optional("psn", &ModelEvent::psn);
    visitor.Optional("reason", &ModelEvent::reason, kDropReasons);
    visitor.Optional("status", &ModelEvent::status, kStatuses);
    visitor.Optional("takes", &ModelEvent::takes);
    for (size_t i = 0; i < kDelayNames.size(); ++i) visitor.Optional(kDelayNames[i], Causes()[i]);
  }

  // In the order of Delay.
  static constexpr std::array<Time ModelEvent::*, kDelayNames.size()> Causes() {
    return {&ModelEvent::host,   &ModelEvent::pcie,    &ModelEvent::cache_misses,
            &ModelEvent::nic,    &ModelEvent::pacer,   &ModelEvent::wire,
            &ModelEvent::queues, &ModelEvent::recovery};
  }

  uint32_t event = kDoorbell;
  Handle qp = kNoHandle;  // That the request was posted to, wherever this happened.
  uint64_t request = 0;   // How many that queue had been given before.
  std::optional<uint32_t> packet = {};
  std::optional<uint32_t> psn = {};
  std::optional<uint32_t> reason = {};
  uint32_t status = IBV_WC_SUCCESS;
  Time takes{};  // From the line's time to the end of the step.

  // Of a retirement: what the request's whole latency was spent on.
  Time host{};
  Time pcie{};
  Time cache_misses{};
  Time nic{};
  Time pacer{};
  Time wire{};
  Time queues{};
  Time recovery{};
};

}  // namespace fauxnic::trace
