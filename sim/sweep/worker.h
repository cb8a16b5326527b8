#pragma once

#include <cstddef>
#include <optional>

#include <absl/status/status.h>

#include "sim/sweep/folder.h"
#include "sim/sweep/plan.h"
#include "sim/sweep/rank.h"
#include "sim/sweep/simulator.h"

namespace fauxnic {

// What one process brings to a sweep.
struct Worker {
  const Simulator& simulator;
  Rank rank;
  std::optional<size_t> jobs;  // Without it, a point on each core that no other rank is using.
};

// Runs the points that nobody else has claimed, and those whose process lets go of them by dying.
// Returns when each has a result or a failure, or with a cancelled status at SIGINT or SIGTERM.
absl::Status RunPoints(const Plan& plan, const SweepFolder& folder, const Worker& worker);

}  // namespace fauxnic
