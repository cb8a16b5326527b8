#include "sim/fabric/config.h"

#include <algorithm>
#include <iterator>

#include "core/status_macros.h"

namespace fauxnic {
namespace {

constexpr const char* kProfileKey = "nic.profile";
constexpr uint32_t kMaxHosts = 8192;

Schema SchemaOf(Config& config) {
  Schema schema;
  schema.Count("seed", config.seed, 0, INT64_MAX);

  NetworkConfig& network = config.network;
  schema.TextAmong("network.topology", network.topology, {"star"});
  schema.Count("network.hosts", network.hosts, 1, kMaxHosts);
  schema.Bandwidth("network.link_rate", network.link_rate, Rate::BitsPerSecond(1'000'000),
                   Rate::Gbps(10'000));
  schema.Duration("network.link_delay", network.link_delay, 0s, 100ms);
  schema.Duration("network.switch_delay", network.switch_delay, 0s, 100ms);

  schema.TextAmong(kProfileKey, config.nic.name, BuiltInProfileNames());
  BindProfileOverrides(schema, "nic.", config.nic);
  return schema;
}

}  // namespace

absl::StatusOr<Config> MakeConfig(const std::vector<Assignment>& assignments) {
  Config config;
  config.nic.name = "generic";
  Schema schema = SchemaOf(config);

  // The profile supplies defaults for other keys, so it is chosen first wherever it stands.
  std::vector<Assignment> choices;
  std::ranges::copy_if(assignments, std::back_inserter(choices),
                       [](const Assignment& assignment) { return assignment.key == kProfileKey; });
  FAUXNIC_RETURN_IF_ERROR(schema.Apply(choices));
  FAUXNIC_ASSIGN_OR_RETURN(config.nic, BuiltInProfile(config.nic.name));
  config.network.link_rate = config.nic.port_rate;

  FAUXNIC_RETURN_IF_ERROR(schema.Apply(assignments));
  return config;
}

std::vector<std::pair<std::string, Schema::Value>> EffectiveSettings(Config config) {
  return SchemaOf(config).Values();
}

}  // namespace fauxnic
