#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/simulation.h"
#include "nic_model/nic.h"
#include "sim/fabric/config.h"
#include "sim/network/network.h"

namespace fauxnic {

// The whole model: a network, and a NIC for each of its hosts.
class Fabric {
 public:
  explicit Fabric(Config config);

  const Config& config() const { return config_; }
  Simulation& simulation() { return simulation_; }
  const Network& network() const { return network_; }
  uint32_t host_count() const { return config_.network.hosts; }
  Nic& nic(HostId host) { return *nics_[host]; }
  const Nic& nic(HostId host) const { return *nics_[host]; }

  // Sums over the NICs, but the state of the one with most.
  Pacer::Totals PacerTotals() const;

 private:
  Config config_;
  Simulation simulation_;
  Network network_;
  std::vector<std::unique_ptr<Nic>> nics_;
};

}  // namespace fauxnic
