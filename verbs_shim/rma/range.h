#pragma once

#include <cstddef>
#include <cstdint>

namespace fauxnic::rma {

inline constexpr size_t kPageSize = 4096;

// Addresses from `begin` up to but not including `end`.
struct Range {
  // It stops at the end of the address space.
  static constexpr Range Of(uintptr_t begin, size_t length) {
    return {begin, length > UINTPTR_MAX - begin ? UINTPTR_MAX : begin + length};
  }

  constexpr size_t length() const { return end - begin; }
  constexpr bool Contains(Range other) const { return begin <= other.begin && other.end <= end; }
  constexpr bool Overlaps(Range other) const { return begin < other.end && other.begin < end; }
  constexpr bool operator==(const Range&) const = default;

  uintptr_t begin = 0;
  uintptr_t end = 0;
};

inline constexpr Range kAllMemory = {0, UINTPTR_MAX};

}  // namespace fauxnic::rma
