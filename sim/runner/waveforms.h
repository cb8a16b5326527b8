#pragma once

#include <cstdint>
#include <vector>

#include "core/observer.h"
#include "sim/fabric/fabric.h"
#include "sim/fabric/systemc_host.h"

namespace fauxnic {

// SystemC compares every signal at every instant.
inline constexpr size_t kMaxTracedCables = 1024;

// The signals of `--vcd`.
class Waveforms final : public Observer {
 public:
  explicit Waveforms(const Fabric& fabric) : fabric_(fabric), hosts_(fabric.host_count()) {}

  std::vector<Probe> Probes() const;

  void On(Time /*now*/, const event::PacketSent& event) override { ++hosts_[event.qp.host].sent; }
  void On(Time /*now*/, const event::PacketReceived& event) override {
    ++hosts_[event.qp.host].received;
  }
  void On(Time /*now*/, const event::SendPosted& event) override { ++hosts_[event.qp.host].posted; }
  void On(Time /*now*/, const event::SendCompleted& event) override {
    ++hosts_[event.qp.host].completed;
  }
  using Observer::On;

 private:
  struct Counts {
    uint64_t sent = 0;
    uint64_t received = 0;
    uint64_t posted = 0;
    uint64_t completed = 0;
  };

  const Fabric& fabric_;
  std::vector<Counts> hosts_;
};

}  // namespace fauxnic
