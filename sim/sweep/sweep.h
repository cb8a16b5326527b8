#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "sim/sweep/axis.h"
#include "sim/sweep/worker.h"

namespace fauxnic {

// How long the other ranks wait for rank 0 to appear, before they speak in its place.
inline constexpr auto kPatienceWithLeader = std::chrono::seconds(3);

struct Sweep {
  std::string title;
  std::vector<Axis> axes;
  uint64_t seeds = 1;
  std::string folder;
};

// Does this process's part, as docs/sweeps.md describes. Returns false if it wrote the report and
// some point failed or didn't complete. An interruption is a cancelled status.
absl::StatusOr<bool> RunSweep(const Sweep& sweep, const Worker& worker);

}  // namespace fauxnic
