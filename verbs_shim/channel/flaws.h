#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace fauxnic::channel {

// What --check looks for. docs/checking.md describes each.
enum class Flaw : uint32_t {
  kBufferChanged,
  kBufferFreed,
  kBufferDeregistered,
  kOverlap,
  kStaleRegistration,
  kFreedRegistration,
  kUndrainableQueue,
  kCqOverrun,
  kUnacknowledgedEvents,
  kLeak,
  kUndefinedFields,  // Never reported: they are poisoned, and the program shows the rest.
};

inline constexpr auto kFlawNames = std::to_array<std::string_view>(
    {"buffer-changed", "buffer-freed", "buffer-deregistered", "overlap", "stale-registration",
     "freed-registration", "undrainable-queue", "cq-overrun", "unacknowledged-events", "leak",
     "poison"});

constexpr std::string_view NameOf(Flaw flaw) { return kFlawNames[static_cast<size_t>(flaw)]; }

struct FlawSet {
  static constexpr FlawSet All() { return {(1U << kFlawNames.size()) - 1}; }

  constexpr bool Has(Flaw flaw) const { return (bits >> static_cast<uint32_t>(flaw) & 1) != 0; }
  constexpr void Remove(Flaw flaw) { bits &= ~(1U << static_cast<uint32_t>(flaw)); }
  constexpr bool empty() const { return bits == 0; }

  uint32_t bits = 0;
};

// A call stack, as a line for each frame: a tab, an offset in hexadecimal, a space and the path of
// a program or library. In a checked program, a send entry's tag is the address of one of these.
struct StackText {
  const char* data;
  uint64_t size;
};

inline constexpr size_t kMaxReportSize = 64 << 10;

}  // namespace fauxnic::channel
