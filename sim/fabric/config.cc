#include "sim/fabric/config.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "core/status_macros.h"
#include "sim/network/network_settings.h"

namespace fauxnic {
namespace {

constexpr const char* kProfileKey = "nic.profile";
constexpr auto kCongestionNames = std::to_array<std::string_view>({"none"});

Schema SchemaOf(Config& config) {
  Schema schema;
  schema.Count("seed", config.seed, 0, INT64_MAX);
  BindNetworkSettings(schema, config.network);
  schema.Text(kProfileKey, config.nic.name);
  BindProfileOverrides(schema, "nic.", config.nic);
  schema.Choice("pacing.congestion_control", config.congestion_control, kCongestionNames);
  return schema;
}

absl::Status RefuseScenarioKeys(const std::vector<Assignment>& assignments) {
  for (const Assignment& assignment : assignments) {
    const std::string first = assignment.key.substr(0, assignment.key.find('.'));
    for (const char* key : {"flow", "workload", "format", "duration", "warmup", "sample_interval",
                            "ack_timeout", "retries"}) {
      if (first != key) continue;
      return absl::InvalidArgumentError(assignment.origin + ": \"" + first +
                                        "\" is part of a scenario, and only for `fauxnic sim`");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Config> MakeConfig(const std::vector<Assignment>& assignments,
                                  const std::function<void(Schema&)>& bind_more) {
  Config config;
  config.nic.name = "generic";
  Schema schema = SchemaOf(config);
  if (bind_more) bind_more(schema);
  if (!bind_more) FAUXNIC_RETURN_IF_ERROR(RefuseScenarioKeys(assignments));

  // The profile supplies defaults for other keys, so it is chosen first wherever it stands.
  std::vector<Assignment> choices;
  std::ranges::copy_if(assignments, std::back_inserter(choices),
                       [](const Assignment& assignment) { return assignment.key == kProfileKey; });
  FAUXNIC_RETURN_IF_ERROR(schema.Apply(choices));
  FAUXNIC_ASSIGN_OR_RETURN(config.nic, BuiltInProfile(config.nic.name));
  config.network.link_rate = config.nic.port_rate;

  FAUXNIC_RETURN_IF_ERROR(schema.Apply(assignments));
  FAUXNIC_ASSIGN_OR_RETURN(config.topology, SettleNetwork(schema, config.network));
  return config;
}

Schema::Values EffectiveSettings(Config config) { return SchemaOf(config).values(); }

}  // namespace fauxnic
