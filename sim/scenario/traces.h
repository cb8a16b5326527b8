#pragma once

#include <memory>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"
#include "sim/replay/options.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

// The scenario of `fauxnic replay`, in which the trace is the only workload. The settings that it
// was recorded with yield to `before`, from --config, and those to `after`, from --seed and --set.
absl::StatusOr<Scenario> ScenarioOfTrace(std::shared_ptr<const replay::Survey> survey,
                                         const replay::Options& options,
                                         const std::vector<Assignment>& before,
                                         const std::vector<Assignment>& after,
                                         const std::vector<std::string>& plugins);

}  // namespace fauxnic
