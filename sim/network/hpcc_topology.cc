#include "sim/network/hpcc_topology.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <numeric>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "core/text_file.h"
#include "sim/network/router.h"

namespace fauxnic {
namespace {

// Gives the hosts their numbers in the file's order, and then the switches.
absl::Status ReadSwitches(LineReader& lines, uint32_t nodes, uint32_t switches,
                          Topology& topology) {
  std::vector<bool> is_switch(nodes);
  for (uint32_t seen = 0; seen < switches;) {
    if (!lines.Next() || seen + lines.words().size() > switches) {
      return lines.Error(absl::StrCat("expected the ids of ", switches, " switches"));
    }
    for (size_t i = 0; i < lines.words().size(); ++i, ++seen) {
      FAUXNIC_ASSIGN_OR_RETURN(const uint64_t id, lines.Count(i, "a switch's id", nodes - 1));
      if (is_switch[id]) return lines.Error(absl::StrCat("switch ", id, " is listed twice"));
      is_switch[id] = true;
    }
  }
  topology.hosts = nodes - switches;
  HostId next_host = 0;
  for (uint32_t id = 0; id < nodes; ++id) {
    topology.nodes_by_file_number.push_back(is_switch[id] ? topology.node_count() : next_host++);
    if (is_switch[id]) topology.switch_names.push_back(absl::StrCat("switch", id));
  }
  return absl::OkStatus();
}

// Takes the word at `next`, and the one after it if that is its unit.
template <typename T, typename Parse, typename Format>
absl::StatusOr<T> ReadQuantity(const LineReader& lines, size_t& next, T least, T most, Parse parse,
                               Format format) {
  const std::vector<std::string_view>& words = lines.words();
  if (next >= words.size()) return lines.Error("a link is: node node rate delay error_rate");
  std::string text(words[next++]);
  if (next < words.size() && std::isalpha(static_cast<unsigned char>(words[next][0])) != 0) {
    text += words[next++];
  }
  const absl::StatusOr<T> value = parse(text);
  if (!value.ok()) return lines.Error(std::string(value.status().message()));
  if (*value >= least && *value <= most) return *value;
  return lines.Error(absl::StrCat(text, " is out of range; it must be from ", format(least), " to ",
                                  format(most)));
}

absl::StatusOr<Cable> ReadCable(const LineReader& lines, const std::vector<NodeId>& nodes) {
  FAUXNIC_ASSIGN_OR_RETURN(const uint64_t one, lines.Count(0, "a node's id", nodes.size() - 1));
  FAUXNIC_ASSIGN_OR_RETURN(const uint64_t other, lines.Count(1, "a node's id", nodes.size() - 1));
  if (one == other) return lines.Error("a link joins a node to itself");
  Cable cable{.one = nodes[one], .other = nodes[other], .rate = {}};
  size_t next = 2;
  FAUXNIC_ASSIGN_OR_RETURN(
      cable.rate, ReadQuantity(lines, next, kSlowestLink, kFastestLink, ParseRate, FormatRate));
  FAUXNIC_ASSIGN_OR_RETURN(
      cable.delay, ReadQuantity(lines, next, Time::zero(), kLongestDelay, ParseTime, FormatTime));
  FAUXNIC_ASSIGN_OR_RETURN(cable.loss, lines.Number(next, "the error rate", 1));
  if (next + 1 < lines.words().size()) return lines.Error("there is more after the error rate");
  return cable;
}

// Returns a host that host 0 can't reach.
std::optional<HostId> FindStranded(const Topology& topology) {
  std::vector<NodeId> leaders(topology.node_count());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](NodeId node) {
    while (leaders[node] != node) node = leaders[node] = leaders[leaders[node]];
    return node;
  };
  for (const Cable& cable : topology.cables) leaders[leader_of(cable.one)] = leader_of(cable.other);
  for (HostId host = 1; host < topology.hosts; ++host) {
    if (leader_of(host) != leader_of(0)) return host;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Topology> ParseHpccTopology(std::string_view text, const std::string& name) {
  LineReader lines(text, name);
  if (!lines.Next() || lines.words().size() != 3) {
    return lines.Error("the first line must be the numbers of nodes, switches and links");
  }
  FAUXNIC_ASSIGN_OR_RETURN(const uint32_t switches, lines.Count(1, "switches", kMaxSwitches));
  FAUXNIC_ASSIGN_OR_RETURN(const uint32_t nodes, lines.Count(0, "nodes", switches + kMaxHosts));
  FAUXNIC_ASSIGN_OR_RETURN(const uint32_t links, lines.Count(2, "links", kMaxCables));
  if (nodes < switches + 2) return lines.Error("there must be at least two hosts");

  Topology topology;
  FAUXNIC_RETURN_IF_ERROR(ReadSwitches(lines, nodes, switches, topology));
  const std::vector<NodeId>& numbers = topology.nodes_by_file_number;
  const auto id_of = [&](NodeId node) {
    return std::ranges::find(numbers, node) - numbers.begin();
  };
  std::map<std::pair<NodeId, NodeId>, uint32_t> cables_between;
  std::vector<bool> cabled(topology.hosts);
  // Files in the field go on after their links, with notes.
  while (topology.cables.size() < links) {
    if (!lines.Next()) {
      return lines.Error(absl::StrCat("there are ", topology.cables.size(), " links, not ", links));
    }
    FAUXNIC_ASSIGN_OR_RETURN(Cable cable, ReadCable(lines, numbers));
    cable.twins_before = cables_between[std::minmax(cable.one, cable.other)]++;
    for (const NodeId end : {cable.one, cable.other}) {
      if (end >= topology.hosts) continue;
      if (cabled[end]) {
        return lines.Error(
            absl::StrCat("node ", id_of(end), " is a host, so it has only one port"));
      }
      cabled[end] = true;
    }
    topology.cables.push_back(cable);
  }
  if (const std::optional<HostId> stranded = FindStranded(topology)) {
    return lines.Error(
        absl::StrCat("no path leads from node ", id_of(0), " to node ", id_of(*stranded)));
  }
  if (const uint32_t longest = LongestPathIn(topology); longest > kMaxSwitchesOnPath) {
    return lines.Error(absl::StrCat("some hosts are ", longest,
                                    " switches apart, and the limit is ", kMaxSwitchesOnPath));
  }
  return topology;
}

}  // namespace fauxnic
