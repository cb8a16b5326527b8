#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <infiniband/verbs.h>

// How a trace spells its numbers. The names are verbs' own, without their prefixes.
namespace fauxnic::trace {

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

}  // namespace fauxnic::trace
