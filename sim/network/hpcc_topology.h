#pragma once

#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "sim/network/topology.h"

namespace fauxnic {

// Reads the topology format of HPCC's simulator. `name` is for messages.
absl::StatusOr<Topology> ParseHpccTopology(std::string_view text, const std::string& name);

}  // namespace fauxnic
