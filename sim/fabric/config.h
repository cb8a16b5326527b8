#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"
#include "core/schema.h"
#include "nic_model/profile.h"
#include "sim/network/network_config.h"
#include "sim/network/topology.h"

namespace fauxnic {

enum class CongestionAlgorithm : uint8_t { kNone };

// Everything that a fabric is built from. docs/configuration.md lists the keys.
struct Config {
  uint64_t seed = 1;
  NetworkConfig network;
  Profile nic;
  CongestionAlgorithm congestion_control = CongestionAlgorithm::kNone;

  // These follow from the above.
  Topology topology;
  std::vector<std::string> warnings;
};

// Starts from the defaults and the chosen profile; later assignments win. `bind_more` adds the keys
// that only one command has.
absl::StatusOr<Config> MakeConfig(const std::vector<Assignment>& assignments,
                                  const std::function<void(Schema&)>& bind_more = nullptr);

// Every key with its value, in a form that MakeConfig accepts.
Schema::Values EffectiveSettings(Config config);

}  // namespace fauxnic
