#pragma once

#include <cstdint>

namespace fauxnic::abi {

// Of explanations that are alike, the first few are given, and then the 10th, the 100th and so on.
inline constexpr uint64_t kAlwaysExplained = 3;

constexpr bool IsExplained(uint64_t ordinal) {
  if (ordinal <= kAlwaysExplained) return true;
  while (ordinal % 10 == 0) ordinal /= 10;
  return ordinal == 1;
}

}  // namespace fauxnic::abi
