#pragma once

#include <cstdint>
#include <unordered_map>

#include "core/address.h"
#include "core/port.h"
#include "core/simulation.h"
#include "nic_model/dma_engine.h"
#include "nic_model/mmu.h"
#include "nic_model/profile.h"
#include "nic_model/transmitter.h"

namespace fauxnic {

class QueuePair;

// Indexes 0 and 1 are both the IPv4 address, since programs assume either; 2 is the IPv6 one.
inline constexpr uint32_t kGidCount = 3;
IpAddress GidOf(HostId host, uint32_t index);

// One host's NIC: the parts that its queue pairs share. A host uses it by making memory regions,
// completion queues, receive queues and queue pairs on it, all of which it must outlive.
class Nic final : public Endpoint {
 public:
  struct Totals {
    uint64_t requests_executed = 0;  // By queue pairs that have been destroyed.
    uint32_t queue_key_violations = 0;
  };

  Nic(Simulation& simulation, HostId host, const Profile& profile, Port& port);

  void OnPacket(PacketPtr packet) override;
  void OnPause(bool paused) override { transmitter_.SetPaused(paused); }

  // For queue pairs. Attach returns the new one's number.
  uint32_t Attach(QueuePair& qp);
  void Detach(const QueuePair& qp);
  void Drop(const Packet& packet, DropReason reason);

  Simulation& simulation() { return simulation_; }
  HostId host() const { return host_; }
  const Profile& profile() const { return profile_; }
  Rate port_rate() const { return port_.rate(); }
  const Totals& totals() const { return totals_; }
  Mmu& mmu() { return mmu_; }
  DmaEngine& dma() { return dma_; }
  Transmitter& transmitter() { return transmitter_; }

 private:
  bool IsIntact(const Packet& packet);

  Simulation& simulation_;
  HostId host_;
  const Profile& profile_;
  Port& port_;
  Mmu mmu_;
  DmaEngine dma_;
  Transmitter transmitter_;
  std::unordered_map<uint32_t, QueuePair*> queue_pairs_;
  uint32_t next_qp_number_;
  Totals totals_;
};

// A registration. Once it is destroyed, the NIC no longer touches the memory.
class MemoryRegion {
 public:
  MemoryRegion(Nic& nic, const Region& region) : nic_(nic), key_(nic.mmu().Register(region)) {}
  ~MemoryRegion();
  MemoryRegion(const MemoryRegion&) = delete;
  MemoryRegion& operator=(const MemoryRegion&) = delete;

  uint32_t key() const { return key_; }

 private:
  Nic& nic_;
  uint32_t key_;
};

}  // namespace fauxnic
