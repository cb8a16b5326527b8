#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <infiniband/verbs.h>

// How a trace spells its numbers. The names are verbs' own, without their prefixes, and a few more
// for jetties.
namespace fauxnic::trace {

// Types of queue pair. The second only sends, and the third only receives.
inline constexpr uint32_t kJetty = 1 << 16;
inline constexpr uint32_t kJfs = kJetty + 1;
inline constexpr uint32_t kJfr = kJetty + 2;

// Their traits.
inline constexpr uint32_t kUnreliable = 1 << 0;
inline constexpr uint32_t kInOrder = 1 << 1;
inline constexpr uint32_t kAllCompleteInOrder = 1 << 2;
inline constexpr uint32_t kRouteHeader = 1 << 3;
inline constexpr uint32_t kGuarded = 1 << 4;

// Their requests' flags.
inline constexpr uint32_t kRelaxed = 1 << 16;
inline constexpr uint32_t kStrong = 1 << 17;
inline constexpr uint32_t kCompletesInOrder = 1 << 18;

// Their atomics, which are like a fetch-and-add.
inline constexpr uint32_t kAtomicSwap = 1 << 16;
inline constexpr uint32_t kFetchAndSub = kAtomicSwap + 1;
inline constexpr uint32_t kFetchAndAnd = kAtomicSwap + 2;
inline constexpr uint32_t kFetchAndOr = kAtomicSwap + 3;
inline constexpr uint32_t kFetchAndXor = kAtomicSwap + 4;

constexpr bool IsJetty(uint32_t type) { return type >= kJetty && type <= kJfr; }
constexpr bool IsJettyAtomic(uint32_t opcode) {
  return opcode >= kAtomicSwap && opcode <= kFetchAndXor;
}

struct Name {
  uint32_t value;
  std::string_view text;
};

struct Plain {};
// As "0x7f00", since many readers of JSON would round a large number.
struct Hex {};
// One name, or the number if it has none.
struct OneOf {
  std::optional<uint32_t> Find(std::string_view text) const;
  std::optional<std::string_view> Find(uint32_t value) const;
  std::string Spell(uint32_t value) const;

  std::span<const Name> names;
};
// A list of those, one for each bit.
struct SetOf : OneOf {};

extern const OneOf kQpTypes;
extern const OneOf kQpStates;
extern const OneOf kRequestOpcodes;
extern const OneOf kCompletionOpcodes;
extern const OneOf kStatuses;
extern const OneOf kAsyncEvents;
extern const OneOf kCmEvents;
extern const OneOf kErrors;
extern const SetOf kAccessFlags;
extern const SetOf kSendFlags;
extern const SetOf kTraits;

}  // namespace fauxnic::trace
