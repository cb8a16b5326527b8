#pragma once

#include <cstdint>

namespace fauxnic {

// Packet sequence numbers, message sequence numbers and QP numbers all have 24 bits.
inline constexpr uint32_t kMask24 = 0xffffff;

// Half of the PSN space lies ahead of any PSN and half behind, which bounds what is outstanding.
inline constexpr uint32_t kPsnWindow = 1 << 23;

constexpr uint32_t WrapPsn(uint64_t sequence) { return static_cast<uint32_t>(sequence) & kMask24; }

// How far `psn` is ahead of `reference`; negative if it is behind.
constexpr int32_t PsnAhead(uint32_t psn, uint32_t reference) {
  return static_cast<int32_t>((psn - reference) << 8) >> 8;
}

}  // namespace fauxnic
