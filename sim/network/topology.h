#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/address.h"
#include "core/packet.h"
#include "core/units.h"
#include "sim/network/network_config.h"

namespace fauxnic {

// Hosts come first, with their own numbers, and then switches.
using NodeId = uint32_t;

// Cable N has the link 2N from `one` to `other`, and 2N + 1 back.
constexpr LinkId Reverse(LinkId link) { return link ^ 1; }

struct Cable {
  NodeId one = 0;
  NodeId other = 0;
  Rate rate;
  Time delay{};
  double loss = 0;            // The chance for each packet.
  uint32_t twins_before = 0;  // Cables between the same two nodes.
};

// Which nodes there are, and the cables between them. Every host has exactly one.
struct Topology {
  uint32_t node_count() const { return hosts + static_cast<uint32_t>(switch_names.size()); }
  uint32_t link_count() const { return 2 * static_cast<uint32_t>(cables.size()); }
  const Cable& CableOf(LinkId link) const { return cables[link / 2]; }
  NodeId SourceOf(LinkId link) const {
    return link % 2 == 0 ? CableOf(link).one : CableOf(link).other;
  }

  std::string NameOf(NodeId node) const;
  // Such as "edge3>agg1". A second cable between two switches adds "#2".
  std::string NameOfLink(LinkId link) const;

  // The host that an imported flow file means by this number.
  std::optional<HostId> HostNumbered(uint64_t number) const;

  // Of each host's cable.
  std::vector<Rate> HostRates() const;

  uint32_t hosts = 0;
  std::vector<std::string> switch_names;
  std::vector<Cable> cables;
  std::vector<NodeId> nodes_by_file_number;  // Empty unless it was read from a file.
};

absl::StatusOr<Topology> BuildTopology(const NetworkConfig& config);

}  // namespace fauxnic
