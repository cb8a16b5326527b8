#include "sim/fabric/fabric.h"

#include <algorithm>
#include <utility>

namespace fauxnic {

Fabric::Fabric(Config config)
    : config_(std::move(config)),
      simulation_(config_.seed),
      network_(simulation_, config_.network, config_.topology, config_.largest_load()) {
  for (HostId host = 0; host < host_count(); ++host) {
    nics_.push_back(std::make_unique<Nic>(simulation_, host, config_.nic, config_.pacing.policies,
                                          network_.port_of(host)));
    network_.Attach(host, *nics_.back());
  }
}

Pacer::Totals Fabric::PacerTotals() const {
  Pacer::Totals all;
  for (const std::unique_ptr<Nic>& nic : nics_) {
    const Pacer::Totals& one = nic->transmitter().pacer().totals();
    all.decisions += one.decisions;
    all.cycles += one.cycles;
    all.state_bytes = std::max(all.state_bytes, one.state_bytes);
  }
  return all;
}

}  // namespace fauxnic
