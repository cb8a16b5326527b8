#pragma once

#include <cstdint>
#include <list>
#include <optional>

#include "core/counters.h"
#include "core/packet.h"
#include "sim/fabric/fabric.h"
#include "sim/fabric/fault_config.h"

namespace fauxnic {

// What the faults that last do to a fabric while they do. Several may overlap on one host.
class Outages {
 public:
  explicit Outages(Fabric& fabric) : fabric_(fabric) {}

  // Does nothing if the fault has those hosts already. It must last until its End.
  bool Begin(const Fault& fault, HostRange hosts);
  // Of those that began on exactly these hosts, or with none of all.
  void End(const Fault& fault, std::optional<HostRange> hosts = std::nullopt);

  // For a packet that is on its last_link().
  std::optional<DropReason> ReasonToLose(const Packet& packet) const;

 private:
  struct Outage {
    const Fault* fault;
    HostRange hosts;
  };

  void Apply(HostRange hosts);

  Fabric& fabric_;
  std::list<Outage> outages_;
};

}  // namespace fauxnic
