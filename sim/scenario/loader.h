#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

// `before` is from --config, and `after` from --seed and --set.
absl::StatusOr<Scenario> LoadScenario(const std::string& path,
                                      const std::vector<Assignment>& before,
                                      const std::vector<Assignment>& after,
                                      const std::vector<std::string>& plugins = {});

}  // namespace fauxnic
