#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "core/port.h"
#include "core/simulation.h"
#include "sim/network/link.h"
#include "sim/network/network_config.h"
#include "sim/network/router.h"
#include "sim/network/switch.h"
#include "sim/network/topology.h"

namespace fauxnic {

// The switches and cables of a topology. Its arguments must outlive it.
class Network {
 public:
  Network(Simulation& simulation, const NetworkConfig& config, const Topology& topology,
          uint32_t mtu);
  ~Network();

  Port& port_of(HostId host);
  void Attach(HostId host, Endpoint& nic);

  const Topology& topology() const { return cabling_.topology; }
  const std::vector<SwitchPort>& switch_ports() const { return switch_ports_; }
  const SwitchInputs& switch_inputs() const { return inputs_; }
  // Null if a host sends on it.
  const SwitchPort* SwitchPortOf(LinkId link) const;

 private:
  class HostPort;
  using Groups = std::map<IpAddress, std::set<HostId>>;  // The members of each multicast group.

  Cabling cabling_;
  Router router_;
  Groups groups_;
  SwitchInputs inputs_;
  std::vector<SharedBuffer> buffers_;
  std::vector<SwitchPort> switch_ports_;
  std::vector<std::unique_ptr<HostPort>> hosts_;
};

}  // namespace fauxnic
