#pragma once

#include <absl/status/statusor.h>

#include "core/schema.h"
#include "sim/network/network_config.h"
#include "sim/network/topology.h"

namespace fauxnic {

// Adds the keys under "network".
void BindNetworkSettings(Schema& schema, NetworkConfig& network);

// Once they are applied: checks that they go together, and counts the hosts that the shape fixes.
absl::StatusOr<Topology> SettleNetwork(const Schema& schema, NetworkConfig& network);

}  // namespace fauxnic
