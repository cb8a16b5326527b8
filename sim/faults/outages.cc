#include "sim/faults/outages.h"

#include <algorithm>

namespace fauxnic {
namespace {

bool operator==(HostRange one, HostRange other) {
  return one.first == other.first && one.last == other.last;
}

bool Separates(const Fault& partition, HostId inside, HostId outside) {
  return partition.hosts.Has(inside) &&
         (partition.to ? partition.to->Has(outside) : !partition.hosts.Has(outside));
}

}  // namespace

bool Outages::Begin(const Fault& fault, HostRange hosts) {
  for (const Outage& outage : outages_) {
    if (outage.fault == &fault && outage.hosts == hosts) return false;
  }
  outages_.push_back({&fault, hosts});
  Apply(hosts);
  return true;
}

void Outages::End(const Fault& fault, std::optional<HostRange> hosts) {
  const size_t ended = outages_.remove_if([&](const Outage& outage) {
    return outage.fault == &fault && hosts.value_or(outage.hosts) == outage.hosts;
  });
  if (ended > 0) Apply(hosts.value_or(fault.hosts));
}

void Outages::Apply(HostRange hosts) {
  for (HostId host = hosts.first; host <= hosts.last; ++host) {
    bool down = false;
    bool jammed = false;
    std::optional<Rate> dma_rate;
    for (const auto& [fault, reach] : outages_) {
      if (!reach.Has(host)) continue;
      down = down || fault->kind == Fault::Kind::kLinkDown;
      jammed = jammed || fault->kind == Fault::Kind::kPauseStorm;
      if (fault->kind == Fault::Kind::kSlowDma)
        dma_rate = std::min(dma_rate.value_or(fault->rate), fault->rate);
    }
    Nic& nic = fabric_.nic(host);
    nic.SetPortUp(!down);
    nic.SetJammed(jammed);
    nic.pcie().Throttle(dma_rate);
  }
}

std::optional<DropReason> Outages::ReasonToLose(const Packet& packet) const {
  if (outages_.empty()) return std::nullopt;
  const Topology& topology = fabric_.config().topology;
  const NodeId far_end = topology.SourceOf(Reverse(packet.last_link()));
  for (const NodeId end : {topology.SourceOf(packet.last_link()), far_end}) {
    if (end < topology.hosts && !fabric_.nic(end).port_up()) return DropReason::kLinkDown;
  }
  // On the last link, where even a group's packet has one destination.
  if (far_end >= topology.hosts) return std::nullopt;
  const HostId source = topology.SourceOf(packet.path.front());
  const bool cut = std::ranges::any_of(outages_, [&](const Outage& outage) {
    const Fault& fault = *outage.fault;
    return fault.kind == Fault::Kind::kPartition &&
           (Separates(fault, source, far_end) || Separates(fault, far_end, source));
  });
  return cut ? std::optional(DropReason::kPartition) : std::nullopt;
}

}  // namespace fauxnic
