#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/units.h"

namespace fauxnic::replay {

struct Survey;

enum class Timing : uint8_t { kCausal, kRecorded, kAsap };
inline constexpr auto kTimingNames =
    std::to_array<std::string_view>({"causal", "recorded", "asap"});

enum class Errors : uint8_t { kNatural, kInject };
inline constexpr auto kErrorsNames = std::to_array<std::string_view>({"natural", "inject"});

struct Options {
  Timing timing = Timing::kCausal;
  Errors errors = Errors::kNatural;
  std::optional<Time> start = {};  // Of the first line, if not its own time.

  // In place of the trace's own: for each connection of these names, and for all others. A rate of
  // 0 is no limit.
  std::map<std::string, Rate> limits = {};
  std::optional<Rate> limit = {};
};

struct Divergence {
  uint64_t line = 0;
  std::string description;  // Of several lines.
};

}  // namespace fauxnic::replay
