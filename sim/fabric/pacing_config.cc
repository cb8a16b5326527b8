#include "sim/fabric/pacing_config.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "nic_model/pcie.h"
#include "sim/fabric/config.h"
#include "sim/network/router.h"

namespace fauxnic {
namespace {

// Of a full packet and its acknowledgement on the longest path, if each of its cables were as slow
// and as long as any. It runs from the pull, since a window counts a packet from then.
Time BaseRoundTripOf(const Config& config, uint32_t switches) {
  constexpr uint32_t kHeadersBothWays = 82 + 86;
  Time longest{};
  Rate slowest = kFastestLink;
  for (const Cable& cable : config.topology.cables) {
    longest = std::max(longest, cable.delay);
    slowest = std::min(slowest, cable.rate);
  }
  const Profile& nic = config.nic;
  const Time each_cable = (2 * longest) + slowest.TimeFor(nic.mtu + kHeadersBothWays);
  Time in_nics = ((2 * nic.transmit.latency_cycles) + nic.receive.latency_cycles) * nic.cycle();
  if (nic.pcie.generation > 0) {
    in_nics += nic.pcie.read_latency + (2 * WriteRateOf(nic.pcie, nic.mtu).TimeFor(nic.mtu));
  }
  return ((switches + 1) * each_cable) + (2 * switches * config.network.switch_delay) + in_nics;
}

// These aren't errors, so that one file can serve a sweep over policies.
void WarnOfUnusedPolicies(const Schema& schema, Config& config) {
  const PacingConfig& pacing = config.pacing;
  const auto chosen = [&](std::string_view name) {
    return name == pacing.scheduler_name() || name == pacing.control_name();
  };
  constexpr std::string_view kTable = "pacing.";
  for (const auto& [key, value] : schema.values()) {
    const size_t dot = key.find('.', kTable.size());
    if (!key.starts_with(kTable) || dot == std::string::npos) continue;
    const std::string policy = key.substr(kTable.size(), dot - kTable.size());
    if (chosen(policy) || schema.OriginOf(key).empty()) continue;
    config.warnings.push_back(absl::StrCat(schema.OriginOf(key), ": ", key, " has no effect where ",
                                           policy, " isn't chosen"));
  }
  for (const PolicyCatalogue::Plugin& plugin : pacing.catalogue->plugins()) {
    if (std::ranges::any_of(plugin.names, chosen)) continue;
    const std::string_view first = plugin.names.front();
    const bool schedules = std::ranges::count(pacing.catalogue->schedulers().names, first) > 0;
    config.warnings.push_back(absl::StrCat(
        "--plugin ", plugin.file, " has no effect where it isn't chosen, as by --set pacing.",
        schedules ? "scheduler=" : "congestion_control=", std::string(first)));
  }
}

}  // namespace

void BindPacing(Schema& schema, PacingConfig& pacing) {
  schema.Choice("pacing.scheduler", pacing.scheduler, pacing.catalogue->schedulers().names);
  schema.Choice("pacing.congestion_control", pacing.congestion_control,
                pacing.catalogue->controls().names);
  schema.Duration("pacing.catch_up", pacing.policies.catch_up, 0s, 10s);
  schema.Duration("pacing.base_rtt", pacing.base_round_trip, 1ns, 10s);
  pacing.catalogue->Bind(schema);
}

absl::Status SettlePacing(const Schema& schema, Config& config) {
  PacingConfig& pacing = config.pacing;
  PacingPolicies& policies = pacing.policies;
  FAUXNIC_RETURN_IF_ERROR(pacing.catalogue->Check(schema));
  WarnOfUnusedPolicies(schema, config);
  const Rate rate = config.network.link_rate;
  policies.scheduler = pacing.catalogue->schedulers().policies[pacing.scheduler];
  policies.holds_rates =
      policies.scheduler->Make({.port_rate = rate, .cycle = config.nic.cycle()})->holds_rates();
  policies.congestion_control = pacing.catalogue->controls().policies[pacing.congestion_control];
  if (!policies.congestion_control) return absl::OkStatus();

  if (!policies.holds_rates) {
    return schema.Refuse("pacing.scheduler",
                         absl::StrCat(std::string(pacing.scheduler_name()),
                                      " does no pacing, so it can't hold the rates that ",
                                      std::string(pacing.control_name()), " sets"));
  }
  policies.most_switches = LongestPathIn(config.topology);
  policies.base_round_trip =
      pacing.base_round_trip.value_or(BaseRoundTripOf(config, policies.most_switches));
  const auto sample = policies.congestion_control->Make(
      {.port_rate = rate, .mtu = config.nic.mtu, .base_round_trip = policies.base_round_trip});
  if (sample->signals().telemetry)
    pacing.telemetry_size = Telemetry::WireSize(policies.most_switches);
  if (sample->signals().notice_interval && !config.network.ecn.enabled) {
    config.warnings.push_back(absl::StrCat(std::string(pacing.control_name()),
                                           " gets no notices while network.ecn.enabled is false"));
  }
  return absl::OkStatus();
}

}  // namespace fauxnic
