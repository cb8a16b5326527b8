#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

// Fills in all but what comes from the entries. The network has `hosts` unless a setting says more.
absl::Status ConfigureScenario(std::vector<Assignment> settings, uint32_t hosts,
                               const std::vector<std::string>& plugins, Scenario& scenario);

// `before` is from --config, and `after` from --seed and --set.
absl::StatusOr<Scenario> LoadScenario(const std::string& path,
                                      const std::vector<Assignment>& before,
                                      const std::vector<Assignment>& after,
                                      const std::vector<std::string>& plugins = {});

}  // namespace fauxnic
