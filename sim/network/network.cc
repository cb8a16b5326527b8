#include "sim/network/network.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/prefetch.h"

namespace fauxnic {

// Works out a packet's whole path as it leaves, which spares each switch its tables.
class alignas(128) Network::HostPort final : public Station, public Port {
 public:
  HostPort(const Link& link, Network& network, const NetworkConfig& config, uint64_t headroom)
      : link_(link),
        sprays_(config.routing == Routing::kSpray),
        router_(network.router_),
        groups_(network.groups_),
        headroom_(config.pfc.enabled ? std::optional(headroom) : std::nullopt),
        inputs_(network.inputs_),
        switch_headroom_(std::min<uint64_t>(config.pfc.headroom.value_or(headroom), UINT32_MAX)) {}

  void Attach(Endpoint& nic) { nic_ = &nic; }

  Rate rate() const override { return link_.rate(); }
  std::optional<uint64_t> pause_headroom() const override { return headroom_; }
  void SendPause(Priorities priorities, bool paused) override {
    link_.SendPause(priorities, paused);
  }

  Time Send(PacketPtr packet) override {
    Plan& plan = plans_[packet->markable ? 0 : 1];
    if (!plan.Serves(packet->route) && !Replan(packet->route, plan)) {
      SendToGroup(*packet);
    } else {
      packet->path = plan.path;
      link_.Send(std::move(packet));
    }
    return link_.free_at();
  }

  void SetMembership(const IpAddress& group, bool member) override {
    if (member) {
      groups_[group].insert(host());
    } else if (groups_[group].erase(host()); groups_[group].empty()) {
      groups_.erase(group);
    }
  }

  void OnEvent(uintptr_t argument) override { nic_->OnPacket(PacketIn(argument)); }
  void OnPause(Priorities priorities, bool paused) override { nic_->OnPause(priorities, paused); }

  void Anticipate(uintptr_t argument, int round) override {
    const auto* const packet = reinterpret_cast<const Packet*>(argument);
    if (round > 0) return nic_->Anticipate(*packet, round);
    Prefetch(&plans_[1]);
    Prefetch(nic_, Endpoint::kAnticipatedBytes);
  }

 private:
  struct alignas(64) Plan {
    bool Serves(const Route& route) const {
      return reusable && route.source_port == source_port && route.destination == destination;
    }

    Path path{};
    IpAddress destination;
    HostId target = 0;
    uint16_t source_port = 0;
    bool reusable = false;
  };

  HostId host() const { return link_.cabling().topology.SourceOf(link_.id()); }

  // The copies cross our link as one, and part at the first switch. None may be marked, since a
  // notice couldn't come from a group.
  void SendToGroup(const Packet& packet) {
    Simulation& simulation = link_.cabling().simulation;
    link_.Occupy(packet);
    const auto group = groups_.find(packet.route.destination);
    if (group == groups_.end()) return simulation.Drop(packet, DropReason::kNoRoute);
    MakeRoomFor(group->second.size(), packet.priority);
    for (const HostId member : group->second) {
      PacketPtr copy = simulation.packets.Clone(packet);
      copy->path = router_.PathFor(host(), member, packet.route.source_port);
      copy->markable = false;
      link_.Send(std::move(copy));
    }
  }

  // A real switch stores a group's packet once. Ours stores each copy, so its headroom must hold
  // that many of whatever is on its way when it pauses us.
  void MakeRoomFor(uint64_t copies, uint8_t priority) {
    uint32_t& headroom = inputs_.at(link_.id(), priority).headroom;
    headroom = std::clamp<uint64_t>(copies * switch_headroom_, headroom, UINT32_MAX);
  }

  bool Replan(const Route& route, Plan& plan) {
    if (!plan.reusable || route.destination != plan.destination) {
      const std::optional<HostId> target = HostAt(route.destination);
      if (!target || *target >= link_.cabling().topology.hosts) return false;
      plan.destination = route.destination;
      plan.target = *target;
    }
    plan.path = router_.PathFor(host(), plan.target, sprays_ ? ++sprayed_ : route.source_port);
    plan.source_port = route.source_port;
    plan.reusable = !sprays_;
    return true;
  }

  Endpoint* nic_ = nullptr;
  Link link_;
  bool sprays_;
  uint64_t sprayed_ = 0;
  const Router& router_;
  Groups& groups_;
  std::optional<uint64_t> headroom_;
  std::array<Plan, 2> plans_{};  // The latest for data, and for acknowledgements.
  SwitchInputs& inputs_;
  uint64_t switch_headroom_;  // For one copy.
};

Network::Network(Simulation& simulation, const NetworkConfig& config, const Topology& topology,
                 uint32_t mtu)
    : cabling_(simulation, topology, config.switch_delay),
      router_(topology, simulation.seed),
      inputs_(topology.link_count()),
      hosts_(topology.hosts) {
  // Neither may move once it is filled.
  buffers_.reserve(topology.switch_names.size());
  switch_ports_.reserve(topology.link_count() - topology.hosts);
  while (buffers_.size() < topology.switch_names.size()) {
    buffers_.emplace_back(cabling_, config, inputs_, buffers_.size());
  }
  for (uint32_t id = 0; id < topology.link_count(); ++id) {
    const Link link(cabling_, id);
    const NodeId node = topology.SourceOf(id);
    const uint64_t needed = HeadroomFor(topology.CableOf(id), config.switch_delay, mtu);
    if (node < topology.hosts) {
      hosts_[node] = std::make_unique<HostPort>(link, *this, config, needed);
      cabling_.stations.push_back(hosts_[node].get());
    } else {
      cabling_.stations.push_back(
          &switch_ports_.emplace_back(link, buffers_[node - topology.hosts]));
      for (uint8_t priority = 0; priority < kPriorityCount; ++priority) {
        inputs_.at(Reverse(id), priority).headroom =
            std::min<uint64_t>(config.pfc.headroom.value_or(needed), UINT32_MAX);
      }
    }
  }
}

Network::~Network() = default;

Port& Network::port_of(HostId host) { return *hosts_[host]; }

void Network::Attach(HostId host, Endpoint& nic) { hosts_[host]->Attach(nic); }

const SwitchPort* Network::SwitchPortOf(LinkId link) const {
  return dynamic_cast<const SwitchPort*>(cabling_.stations[link]);
}

}  // namespace fauxnic
