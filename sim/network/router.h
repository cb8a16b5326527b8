#pragma once

#include <cstdint>
#include <vector>

#include "core/packet.h"
#include "sim/network/topology.h"

namespace fauxnic {

// Chooses among a topology's shortest paths, as its switches would by hashing a packet's headers.
class Router {
 public:
  Router(const Topology& topology, uint64_t seed);

  // The source's own link, each switch's output, and then the destination's own link.
  Path PathFor(HostId source, HostId destination, uint64_t entropy) const;

 private:
  const Topology& topology_;
  uint64_t seed_;
  std::vector<LinkId> uplinks_;  // Of each host.

  // For each switch that has hosts, and each switch: where its choices towards the first begin.
  std::vector<std::vector<uint32_t>> groups_;
  std::vector<LinkId> choices_;  // Each group is a count, and then its links.
};

// The most switches on a shortest path between two hosts.
uint32_t LongestPathIn(const Topology& topology);

}  // namespace fauxnic
