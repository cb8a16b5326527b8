#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/units.h"

namespace fauxnic {

// What a message can spend its time on. docs/results.md defines each.
enum class Delay : uint8_t { kHost, kPcie, kCacheMisses, kNic, kPacer, kWire, kQueues, kRecovery };

inline constexpr auto kDelayNames = std::to_array<std::string_view>(
    {"host", "pcie", "cache_misses", "nic", "pacer", "wire", "queues", "recovery"});

// Something waited for one cause, from the end of the stage before.
struct Stage {
  Delay cause;
  Time until;
};
using Stages = std::span<const Stage>;

}  // namespace fauxnic
