#include "sim/fabric/fabric.h"

#include <utility>

namespace fauxnic {

Fabric::Fabric(Config config)
    : config_(std::move(config)),
      simulation_(config_.seed),
      network_(simulation_, config_.network, config_.topology, config_.nic.mtu) {
  for (HostId host = 0; host < host_count(); ++host) {
    nics_.push_back(std::make_unique<Nic>(simulation_, host, config_.nic, network_.port_of(host)));
    network_.Attach(host, *nics_.back());
  }
}

}  // namespace fauxnic
