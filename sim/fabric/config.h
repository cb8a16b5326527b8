#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"
#include "core/schema.h"
#include "core/units.h"
#include "nic_model/profile.h"

namespace fauxnic {

struct NetworkConfig {
  std::string topology = "star";
  uint32_t hosts = 1;
  Rate link_rate;  // The profile's port rate unless it is set.
  Time link_delay = 25ns;
  Time switch_delay = 200ns;
};

// Everything that a fabric is built from. docs/configuration.md lists the keys.
struct Config {
  uint64_t seed = 1;
  NetworkConfig network;
  Profile nic;
};

// Starts from the defaults and the chosen profile; later assignments win.
absl::StatusOr<Config> MakeConfig(const std::vector<Assignment>& assignments);

// Every key with its value, in a form that MakeConfig accepts.
std::vector<std::pair<std::string, Schema::Value>> EffectiveSettings(Config config);

}  // namespace fauxnic
