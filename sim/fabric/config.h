#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"
#include "core/schema.h"
#include "nic_model/profile.h"
#include "sim/fabric/fault_config.h"
#include "sim/fabric/pacing_config.h"
#include "sim/network/network_config.h"
#include "sim/network/topology.h"

namespace fauxnic {

// Everything that a fabric is built from. docs/configuration.md lists the keys.
struct Config {
  // The most that a packet can carry beside its headers.
  uint32_t largest_load() const { return nic.mtu + pacing.telemetry_size; }

  uint64_t seed = 1;
  NetworkConfig network;
  Profile nic;
  PacingConfig pacing;
  std::vector<Fault> faults;

  // What was asked for, rather than left to a default, in a form that MakeConfig accepts.
  std::map<std::string, std::string> given;

  // These follow from the above.
  Topology topology;
  std::vector<std::string> warnings;
};

// Starts from the defaults and the chosen profile; later assignments win. `bind_more` adds the keys
// that only a scenario has. `plugins` are the files of --plugin.
absl::StatusOr<Config> MakeConfig(std::vector<Assignment> assignments,
                                  const std::function<void(Schema&)>& bind_more = nullptr,
                                  const std::vector<std::string>& plugins = {});

// Every key with its value, in a form that MakeConfig accepts.
Schema::Values EffectiveSettings(Config config);

}  // namespace fauxnic
