#include "sim/fabric/fabric.h"

#include <utility>

namespace fauxnic {

// The switch's forwarding delay is the same for every packet, so the uplink can carry it.
Fabric::Host::Host(Simulation& simulation, const Config& config, HostId id)
    : uplink(simulation, config.network.link_rate,
             config.network.link_delay + config.network.switch_delay),
      downlink(simulation, config.network.link_rate, config.network.link_delay),
      nic(simulation, id, config.nic, uplink) {
  downlink.ConnectTo(nic);
}

Fabric::Fabric(Config config) : config_(std::move(config)) {
  simulation_.seed = config_.seed;
  for (HostId id = 0; id < host_count(); ++id) {
    Host& host = *hosts_.emplace_back(std::make_unique<Host>(simulation_, config_, id));
    host.uplink.ConnectTo(switch_.AddPort(host.downlink));
  }
}

}  // namespace fauxnic
