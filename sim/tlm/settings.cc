#include "sim/tlm/settings.h"

#include "core/assignments.h"
#include "core/status_macros.h"

namespace fauxnic::systemc {
namespace {

// The platform's CPU model spends the host's time itself, and its memory has no frames to find.
bool Applies(const std::string& key) {
  if (key.starts_with("nic.host.")) return key == "nic.host.page_size";
  return key.starts_with("nic.") || key == "seed" || key == "network.link_rate" ||
         key == "network.link_delay" || key == "network.pfc.enabled";
}

}  // namespace

absl::StatusOr<Config> ConfigFor(HostId host, const std::string& profile,
                                 const std::vector<std::string>& settings) {
  if (host >= kMaxHosts) {
    return absl::InvalidArgumentError("host must be at most " + std::to_string(kMaxHosts - 1));
  }
  std::vector<Assignment> assignments = {{"nic.profile", profile, "profile"}};
  for (const std::string& setting : settings) {
    FAUXNIC_ASSIGN_OR_RETURN(assignments.emplace_back(), ParseAssignment(setting, "settings"));
  }
  // This comes first, since it knows the nearest spelling of an unknown key.
  FAUXNIC_ASSIGN_OR_RETURN(Config config, MakeConfig(assignments));
  for (const Assignment& assignment : assignments) {
    if (Applies(assignment.key)) continue;
    return absl::InvalidArgumentError(
        "settings: " + assignment.key +
        " can't apply to one NIC and its cable; model that in the platform");
  }
  return config;
}

}  // namespace fauxnic::systemc
