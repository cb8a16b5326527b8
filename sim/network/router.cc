#include "sim/network/router.h"

#include <algorithm>
#include <span>

#include "core/random.h"

namespace fauxnic {
namespace {

constexpr uint32_t kUnreached = UINT32_MAX;

// The switches alone, numbered from 0.
struct SwitchGraph {
  struct Trunk {
    LinkId link;
    uint32_t neighbour;
  };

  explicit SwitchGraph(const Topology& topology)
      : trunks(topology.switch_names.size()), has_hosts(trunks.size()) {
    for (uint32_t link = 0; link < topology.link_count(); ++link) {
      const NodeId from = topology.SourceOf(link);
      const NodeId to = topology.SourceOf(Reverse(link));
      if (from < topology.hosts) continue;
      if (to < topology.hosts) {
        has_hosts[from - topology.hosts] = true;
      } else {
        trunks[from - topology.hosts].push_back({static_cast<LinkId>(link), to - topology.hosts});
      }
    }
  }

  std::vector<uint32_t> DistancesTo(uint32_t target) const {
    std::vector<uint32_t> distances(trunks.size(), kUnreached);
    std::vector<uint32_t> reached = {target};
    distances[target] = 0;
    for (size_t next = 0; next < reached.size(); ++next) {
      const uint32_t from = reached[next];
      for (const Trunk& trunk : trunks[from]) {
        if (distances[trunk.neighbour] != kUnreached) continue;
        distances[trunk.neighbour] = distances[from] + 1;
        reached.push_back(trunk.neighbour);
      }
    }
    return distances;
  }

  std::vector<std::vector<Trunk>> trunks;
  std::vector<bool> has_hosts;
};

}  // namespace

Router::Router(const Topology& topology, uint64_t seed)
    : topology_(topology),
      seed_(RandomStream(seed, "ecmp").Next()),
      uplinks_(topology.hosts),
      groups_(topology.switch_names.size()),
      choices_{0} {
  for (uint32_t link = 0; link < topology.link_count(); ++link) {
    if (topology.SourceOf(link) < topology.hosts) uplinks_[topology.SourceOf(link)] = link;
  }

  const SwitchGraph graph(topology);
  std::vector<uint32_t> latest(groups_.size());
  std::vector<LinkId> links;
  for (uint32_t target = 0; target < groups_.size(); ++target) {
    if (!graph.has_hosts[target]) continue;
    const std::vector<uint32_t> distances = graph.DistancesTo(target);
    for (uint32_t from = 0; from < groups_.size(); ++from) {
      links.clear();
      for (const auto& [link, neighbour] : graph.trunks[from]) {
        if (distances[neighbour] < distances[from]) links.push_back(link);
      }
      // Neighbouring targets tend to lie the same way, and then share a group.
      const auto before = std::span(choices_).subspan(latest[from] + 1, choices_[latest[from]]);
      if (std::ranges::equal(before, links)) continue;
      latest[from] = static_cast<uint32_t>(choices_.size());
      choices_.push_back(static_cast<LinkId>(links.size()));
      choices_.insert(choices_.end(), links.begin(), links.end());
    }
    groups_[target] = latest;
  }
}

Path Router::PathFor(HostId source, HostId destination, uint64_t entropy) const {
  const LinkId last = uplinks_[destination];
  Path path{uplinks_[source]};
  size_t length = 1;
  // Two hosts with no switch between them. A packet for its own host comes back as from the peer.
  if (const NodeId target = topology_.SourceOf(Reverse(last)); target >= topology_.hosts) {
    const std::vector<uint32_t>& groups = groups_[target - topology_.hosts];
    const uint64_t flow = Mix(Mix(seed_, uint64_t{source} << 32 | destination), entropy);
    for (NodeId node = topology_.SourceOf(Reverse(path[0])); node != target;) {
      const LinkId* const group = &choices_[groups[node - topology_.hosts]];
      path[length] = group[1 + (((Mix(flow, node) >> 32) * group[0]) >> 32)];
      node = topology_.SourceOf(Reverse(path[length++]));
    }
    path[length++] = Reverse(last);
  }
  path[length] = last;
  return path;
}

uint32_t LongestPathIn(const Topology& topology) {
  const SwitchGraph graph(topology);
  uint32_t longest = 0;
  for (uint32_t one = 0; one < graph.trunks.size(); ++one) {
    if (!graph.has_hosts[one]) continue;
    const std::vector<uint32_t> distances = graph.DistancesTo(one);
    for (uint32_t other = 0; other <= one; ++other) {
      if (graph.has_hosts[other]) longest = std::max(longest, distances[other] + 1);
    }
  }
  return longest;
}

}  // namespace fauxnic
