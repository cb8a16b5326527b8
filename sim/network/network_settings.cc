#include "sim/network/network_settings.h"

#include <array>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"

namespace fauxnic {
namespace {

constexpr auto kShapeNames =
    std::to_array<std::string_view>({"pair", "star", "leaf-spine", "fat-tree", "hpcc"});
constexpr auto kRoutingNames = std::to_array<std::string_view>({"ecmp", "spray"});

constexpr uint64_t kSmallestBuffer = 16 << 10;
constexpr uint64_t kLargestBuffer = 1 << 30;

absl::Status CheckShape(const Schema& schema, const NetworkConfig& network) {
  const bool from_file = network.shape == Shape::kHpccFile;
  if (from_file && network.file.empty()) {
    return schema.Refuse("network.topology", "\"hpcc\" needs network.file");
  }
  if (!from_file && !network.file.empty()) {
    return schema.Refuse("network.file", "is read only if network.topology is \"hpcc\"");
  }
  if (network.shape == Shape::kLeafSpine) {
    const uint64_t leaves = (network.hosts + network.hosts_per_leaf - 1) / network.hosts_per_leaf;
    const uint64_t spines = network.spines.value_or(network.hosts_per_leaf);
    if (leaves + spines > kMaxSwitches || network.hosts + (leaves * spines) > kMaxCables) {
      return schema.Refuse(
          "network.topology",
          absl::StrCat(leaves, " leaves and ", spines, " spines pass the limit of ", kMaxSwitches,
                       " switches or ", kMaxCables, " links"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckThresholds(const Schema& schema, const NetworkConfig& network) {
  const PfcConfig& pfc = network.pfc;
  if (pfc.resume_below && (!pfc.pause_above || *pfc.resume_below > *pfc.pause_above)) {
    return schema.Refuse("network.pfc.resume_below",
                         "needs a network.pfc.pause_above that is at least as large");
  }
  if (network.ecn.min > network.ecn.max) {
    const bool min_is_set = !schema.OriginOf("network.ecn.min").empty();
    return schema.Refuse(min_is_set ? "network.ecn.min" : "network.ecn.max",
                         absl::StrCat("min (", FormatSize(network.ecn.min), ") is above max (",
                                      FormatSize(network.ecn.max), ")"));
  }
  return absl::OkStatus();
}

}  // namespace

void BindNetworkSettings(Schema& schema, NetworkConfig& network) {
  schema.Choice("network.topology", network.shape, kShapeNames);
  schema.Path("network.file", network.file);
  schema.Count("network.hosts", network.hosts, 1, kMaxHosts);
  schema.Count("network.hosts_per_leaf", network.hosts_per_leaf, 1, kMaxHosts);
  schema.Count("network.spines", network.spines, 1, kMaxSwitches);
  schema.Bandwidth("network.link_rate", network.link_rate, kSlowestLink, kFastestLink);
  schema.Bandwidth("network.uplink_rate", network.uplink_rate, kSlowestLink, kFastestLink);
  schema.Duration("network.link_delay", network.link_delay, 0s, kLongestDelay);
  schema.Duration("network.switch_delay", network.switch_delay, 0s, kLongestDelay);
  schema.Number("network.loss", network.loss, 0, 1);
  schema.Choice("network.routing", network.routing, kRoutingNames);
  schema.Size("network.buffer", network.buffer, kSmallestBuffer, kLargestBuffer);

  PfcConfig& pfc = network.pfc;
  schema.Flag("network.pfc.enabled", pfc.enabled);
  schema.Size("network.pfc.pause_above", pfc.pause_above, 1, kLargestBuffer);
  schema.Size("network.pfc.resume_below", pfc.resume_below, 1, kLargestBuffer);
  schema.Number("network.pfc.alpha", pfc.alpha, 0x1p-10, 64);
  schema.Size("network.pfc.headroom", pfc.headroom, 0, kLargestBuffer);

  EcnConfig& ecn = network.ecn;
  schema.Flag("network.ecn.enabled", ecn.enabled);
  schema.Size("network.ecn.min", ecn.min, 0, kLargestBuffer);
  schema.Size("network.ecn.max", ecn.max, 0, kLargestBuffer);
  schema.Number("network.ecn.probability", ecn.probability, 0, 1);
}

absl::StatusOr<Topology> SettleNetwork(const Schema& schema, NetworkConfig& network) {
  FAUXNIC_RETURN_IF_ERROR(CheckShape(schema, network));
  FAUXNIC_RETURN_IF_ERROR(CheckThresholds(schema, network));
  const uint32_t asked = network.hosts;
  if (network.shape == Shape::kPair) network.hosts = 2;
  FAUXNIC_ASSIGN_OR_RETURN(Topology topology, BuildTopology(network));
  if (topology.hosts != asked && !schema.OriginOf("network.hosts").empty()) {
    return schema.Refuse("network.hosts",
                         absl::StrCat("is ", asked, ", but this topology has ", topology.hosts));
  }
  network.hosts = topology.hosts;
  return topology;
}

}  // namespace fauxnic
