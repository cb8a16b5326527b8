#pragma once

#include <vector>

#include <absl/status/statusor.h>

#include "sim/sweep/simulator.h"

namespace fauxnic {

// Simulator::Inspect, in a process of its own. Loading a scenario already runs a plug-in's code,
// which must neither end the sweep nor leave state behind for its points to inherit.
absl::StatusOr<Simulator::Inputs> Inspect(const Simulator& simulator,
                                          const std::vector<Assignment>& assignments);

}  // namespace fauxnic
