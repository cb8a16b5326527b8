#include "sim/fabric/config.h"

#include <algorithm>
#include <array>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "nic_model/page_table.h"
#include "nic_model/pcie.h"
#include "nic_model/profile_files.h"
#include "nic_model/profile_settings.h"
#include "sim/network/link.h"
#include "sim/network/network_settings.h"

namespace fauxnic {
namespace {

constexpr const char* kProfileKey = "nic.profile";

Schema SchemaOf(Config& config) {
  Schema schema;
  schema.Count("seed", config.seed, 0, INT64_MAX);
  BindNetworkSettings(schema, config.network);
  schema.Text(kProfileKey, config.nic.name);
  BindProfile(schema, "nic.", config.nic);
  BindPacing(schema, config.pacing);
  return schema;
}

absl::Status RefuseScenarioKeys(const std::vector<Assignment>& assignments) {
  for (const Assignment& assignment : assignments) {
    const std::string first = assignment.key.substr(0, assignment.key.find('.'));
    for (const char* key : {"flow", "workload", "group", "format", "duration", "warmup",
                            "sample_interval", "ack_timeout", "retries"}) {
      if (first != key) continue;
      return absl::InvalidArgumentError(assignment.origin + ": \"" + first +
                                        "\" is part of a scenario, and only for `fauxnic sim`");
    }
  }
  return absl::OkStatus();
}

absl::Status SettleNic(const Schema& schema, Config& config) {
  constexpr uint32_t kToleranceWhenSpraying = 64;
  Profile& nic = config.nic;
  if (nic.host.frames == FrameSource::kPagemap && nic.host.page_size != kSmallPage) {
    return schema.Refuse("nic.host.frames", "pagemap lists only pages of 4KiB");
  }
  if (!nic.reorder_tolerance) {
    nic.reorder_tolerance = config.network.routing == Routing::kSpray ? kToleranceWhenSpraying : 0;
  }
  return absl::OkStatus();
}

// These aren't errors, so that one file can serve for several topologies and profiles.
void WarnOfUnusedKeys(const Schema& schema, Config& config) {
  const auto unused = [&](std::initializer_list<const char*> keys, const char* because) {
    for (const char* key : keys) {
      const std::string& origin = schema.OriginOf(key);
      if (origin.empty()) continue;
      config.warnings.push_back(absl::StrCat(origin, ": ", key, " has no effect ", because));
    }
  };
  const Shape shape = config.network.shape;
  const char* const here = "in this topology";
  if (shape != Shape::kLeafSpine) unused({"network.hosts_per_leaf", "network.spines"}, here);
  if (shape != Shape::kLeafSpine && shape != Shape::kFatTree) unused({"network.uplink_rate"}, here);
  if (shape == Shape::kPair) unused({"network.switch_delay", "network.buffer"}, here);
  if (shape == Shape::kHpccFile)
    unused({"network.link_rate", "network.link_delay", "network.loss"}, here);
  if (config.network.pfc.pause_above) unused({"network.pfc.alpha"}, "beside pause_above");
  if (config.nic.recovery == Recovery::kGoBackN)
    unused({"nic.reorder_tolerance"}, "under go-back-n");
  if (config.nic.pcie.generation == 0) {
    unused({"nic.pcie.lanes", "nic.pcie.max_payload", "nic.pcie.max_read_request",
            "nic.pcie.outstanding_reads", "nic.pcie.efficiency", "nic.pcie.read_latency",
            "nic.pcie.write_latency", "nic.pcie.push_limit"},
           "while nic.pcie.generation is 0");
  }
}

void WarnOfHeadroom(Config& config) {
  const NetworkConfig& network = config.network;
  const Profile& nic = config.nic;
  if (!network.pfc.enabled) return;
  uint64_t at_switch = 0;
  uint64_t at_slow_nic = 0;
  for (const Cable& cable : config.topology.cables) {
    const uint64_t needed = HeadroomFor(cable, network.switch_delay, config.largest_load());
    if (std::max(cable.one, cable.other) >= network.hosts) at_switch = std::max(at_switch, needed);
    if (std::min(cable.one, cable.other) < network.hosts && nic.pcie.generation > 0 &&
        WriteRateOf(nic.pcie, nic.mtu) < cable.rate) {
      at_slow_nic = std::max(at_slow_nic, needed);
    }
  }
  if (network.pfc.headroom.value_or(at_switch) < at_switch) {
    config.warnings.push_back(absl::StrCat(
        "network.pfc.headroom is ", FormatSize(network.pfc.headroom.value_or(0)), ", but ",
        at_switch, "B can arrive after a pause, so the switches may drop packets"));
  }
  if (nic.receive.buffer / 2 < at_slow_nic) {
    config.warnings.push_back(absl::StrCat(
        "half of nic.receive.buffer is headroom, but ", at_slow_nic,
        "B can arrive after a pause and PCIe is slower than the link, so NICs may drop packets"));
  }
}

}  // namespace

absl::StatusOr<Config> MakeConfig(std::vector<Assignment> assignments,
                                  const std::function<void(Schema&)>& bind_more,
                                  const std::vector<std::string>& plugins) {
  Config config;
  FAUXNIC_ASSIGN_OR_RETURN(config.pacing.catalogue, PolicyCatalogue::Load(plugins));
  Schema schema = SchemaOf(config);
  if (bind_more) bind_more(schema);
  if (!bind_more) FAUXNIC_RETURN_IF_ERROR(RefuseScenarioKeys(assignments));
  FAUXNIC_ASSIGN_OR_RETURN(const std::vector<Assignment> faults, TakeFaultTables(assignments));

  // The profile supplies defaults for other keys, so it is chosen first wherever it stands.
  const auto chosen =
      std::ranges::find(assignments.rbegin(), assignments.rend(), kProfileKey, &Assignment::key);
  FAUXNIC_ASSIGN_OR_RETURN(
      config.nic,
      LoadProfile(chosen != assignments.rend() ? *chosen : Assignment{"", "generic", ""}));
  const std::string profile_name = config.nic.name;
  config.network.link_rate = config.nic.port_rate;

  FAUXNIC_RETURN_IF_ERROR(schema.Apply(assignments));
  FAUXNIC_ASSIGN_OR_RETURN(config.topology, SettleNetwork(schema, config.network));
  config.nic.name = profile_name;
  FAUXNIC_RETURN_IF_ERROR(SettleNic(schema, config));
  FAUXNIC_RETURN_IF_ERROR(SettlePacing(schema, config));
  for (const Assignment& table : faults) {
    FAUXNIC_ASSIGN_OR_RETURN(config.faults.emplace_back(),
                             ReadFault(table, config.network, !bind_more));
    const Fault& fault = config.faults.back();
    const bool crashes = fault.kind == Fault::Kind::kFatal || fault.kind == Fault::Kind::kQpError;
    if (crashes && fault.is_timed() && fault.at == Time::zero() && !fault.every) {
      return RefuseAt(
          table.origin,
          fault.text + " would strike before there is anything to break; say when, with at or nth");
    }
  }
  for (const auto& [key, value] : EffectiveSettings(config)) {
    if (!schema.OriginOf(key).empty()) config.given[key] = TextOf(value);
  }
  WarnOfUnusedKeys(schema, config);
  WarnOfHeadroom(config);
  return config;
}

Schema::Values EffectiveSettings(Config config) { return SchemaOf(config).values(); }

}  // namespace fauxnic
