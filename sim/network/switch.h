#pragma once

#include <memory>
#include <vector>

#include "core/port.h"
#include "core/simulation.h"
#include "sim/network/link.h"

namespace fauxnic {

// An output-queued, store-and-forward switch with host N on port N. It is lossless: a port that has
// brought in more than its share of what is queued is paused.
class Switch {
 public:
  explicit Switch(Simulation& simulation);
  ~Switch();
  Switch(const Switch&) = delete;
  Switch& operator=(const Switch&) = delete;

  // Adds the next port, which sends on `downlink`. Returns where its uplink should end.
  Endpoint& AddPort(Link& downlink);

 private:
  class SwitchPort;

  Simulation& simulation_;
  std::vector<std::unique_ptr<SwitchPort>> ports_;
};

}  // namespace fauxnic
