#include "sim/network/topology.h"

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "core/text_file.h"
#include "sim/network/hpcc_topology.h"

namespace fauxnic {
namespace {

constexpr uint32_t CeilingOf(uint32_t count, uint32_t per_group) {
  return (count + per_group - 1) / per_group;
}

class Builder {
 public:
  explicit Builder(const NetworkConfig& config) : config_(config) {
    topology_.hosts = config.hosts;
  }

  // Returns the first of them.
  NodeId AddSwitches(const char* tier, uint32_t count) {
    const NodeId first = topology_.node_count();
    for (uint32_t i = 0; i < count; ++i) topology_.switch_names.push_back(absl::StrCat(tier, i));
    return first;
  }

  // Adds enough switches to take every host, in order.
  NodeId AddEdge(const char* tier, uint32_t hosts_each) {
    const NodeId first = AddSwitches(tier, CeilingOf(config_.hosts, hosts_each));
    for (HostId host = 0; host < config_.hosts; ++host) Join(host, first + (host / hosts_each));
    return first;
  }

  void Join(NodeId lower, NodeId upper) {
    const Rate rate =
        lower < config_.hosts ? config_.link_rate : config_.uplink_rate.value_or(config_.link_rate);
    topology_.cables.push_back({lower, upper, rate, config_.link_delay, config_.loss});
  }

  Topology Take() { return std::move(topology_); }

 private:
  const NetworkConfig& config_;
  Topology topology_;
};

void BuildLeafSpine(const NetworkConfig& config, Builder& builder) {
  const uint32_t spines = config.spines.value_or(config.hosts_per_leaf);
  const NodeId first_leaf = builder.AddEdge("leaf", config.hosts_per_leaf);
  const NodeId first_spine = builder.AddSwitches("spine", spines);
  for (NodeId leaf = first_leaf; leaf < first_spine; ++leaf) {
    for (uint32_t spine = 0; spine < spines; ++spine) builder.Join(leaf, first_spine + spine);
  }
}

// The smallest three-tier tree that holds the hosts, without the pods that stay empty.
void BuildFatTree(uint32_t hosts, Builder& builder) {
  uint32_t half = 1;  // Of a switch's ports.
  while (2 * half * half * half < hosts) ++half;
  const uint32_t pods = CeilingOf(hosts, half * half);
  const NodeId first_edge = builder.AddEdge("edge", half);
  const NodeId first_aggregation = builder.AddSwitches("agg", pods * half);
  const NodeId first_core = builder.AddSwitches("core", half * half);
  for (uint32_t edge = 0; edge < first_aggregation - first_edge; ++edge) {
    for (uint32_t i = 0; i < half; ++i) {
      builder.Join(first_edge + edge, first_aggregation + (edge / half * half) + i);
    }
  }
  for (uint32_t aggregation = 0; aggregation < pods * half; ++aggregation) {
    for (uint32_t i = 0; i < half; ++i) {
      builder.Join(first_aggregation + aggregation, first_core + (aggregation % half * half) + i);
    }
  }
}

}  // namespace

std::string Topology::NameOf(NodeId node) const {
  return node < hosts ? absl::StrCat("host", node) : switch_names[node - hosts];
}

std::string Topology::NameOfLink(LinkId link) const {
  const uint32_t twins = CableOf(link).twins_before;
  return absl::StrCat(NameOf(SourceOf(link)), ">", NameOf(SourceOf(Reverse(link))),
                      twins > 0 ? absl::StrCat("#", twins + 1) : "");
}

std::optional<HostId> Topology::HostNumbered(uint64_t number) const {
  if (!nodes_by_file_number.empty()) {
    if (number >= nodes_by_file_number.size()) return std::nullopt;
    number = nodes_by_file_number[number];
  }
  if (number >= hosts) return std::nullopt;
  return number;
}

std::vector<Rate> Topology::HostRates() const {
  std::vector<Rate> rates(hosts);
  for (const Cable& cable : cables) {
    for (const NodeId end : {cable.one, cable.other}) {
      if (end < hosts) rates[end] = cable.rate;
    }
  }
  return rates;
}

absl::StatusOr<Topology> BuildTopology(const NetworkConfig& config) {
  constexpr size_t kMaxFileSize = 16 << 20;
  Builder builder(config);
  switch (config.shape) {
    case Shape::kPair: builder.Join(0, 1); break;
    case Shape::kStar: builder.AddEdge("switch", config.hosts); break;
    case Shape::kLeafSpine: BuildLeafSpine(config, builder); break;
    case Shape::kFatTree: BuildFatTree(config.hosts, builder); break;
    case Shape::kHpccFile: {
      FAUXNIC_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(config.file, kMaxFileSize));
      return ParseHpccTopology(text, config.file);
    }
  }
  return builder.Take();
}

}  // namespace fauxnic
