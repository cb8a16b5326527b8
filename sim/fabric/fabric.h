#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/simulation.h"
#include "nic_model/nic.h"
#include "sim/fabric/config.h"
#include "sim/network/link.h"
#include "sim/network/switch.h"

namespace fauxnic {

// The whole model: a NIC for each host, cabled to one switch.
class Fabric {
 public:
  explicit Fabric(Config config);

  const Config& config() const { return config_; }
  Simulation& simulation() { return simulation_; }
  uint32_t host_count() const { return config_.network.hosts; }
  Nic& nic(HostId host) { return hosts_[host]->nic; }

 private:
  struct Host {
    Host(Simulation& simulation, const Config& config, HostId id);

    Link uplink;
    Link downlink;
    Nic nic;
  };

  Config config_;
  Simulation simulation_;
  Switch switch_{simulation_};
  std::vector<std::unique_ptr<Host>> hosts_;
};

}  // namespace fauxnic
