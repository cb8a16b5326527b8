#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <absl/status/statusor.h>

#include "sim/replay/options.h"

namespace fauxnic::replay {

struct HardwareOutcome {
  std::string device;
  Time time{};
  uint64_t completions = 0;  // That matched.
  std::optional<Divergence> divergence = {};
};

// Replays in real time, with all of the trace's hosts on the first device that has an active port.
absl::StatusOr<HardwareOutcome> ReplayOnHardware(const Survey& survey, const Options& options);

}  // namespace fauxnic::replay
