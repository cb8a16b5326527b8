#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/address.h"
#include "core/port.h"

// The frames of priority flow control, IEEE 802.1Qbb.
namespace fauxnic::systemc {

inline constexpr uint32_t kPauseQuantumBytes = 64;
inline constexpr uint16_t kLongestPause = 0xffff;

// For each priority that a frame names, how many quanta to pause for. Zero ends a pause.
using PauseTimes = std::array<std::optional<uint16_t>, kPriorityCount>;

std::vector<std::byte> EncodePauseFrame(const MacAddress& source, Priorities priorities,
                                        uint16_t quanta);
std::optional<PauseTimes> DecodePauseFrame(std::span<const std::byte> frame);

}  // namespace fauxnic::systemc
