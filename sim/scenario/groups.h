#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "sim/scenario/entries.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

// Adds the [[group]] entries to a scenario that has its configuration.
absl::Status AddGroups(const std::vector<Entry>& entries, Scenario& scenario);

absl::StatusOr<GroupId> FindGroup(const std::string& name, const Scenario& scenario);

}  // namespace fauxnic
