#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "core/address.h"
#include "core/counters.h"
#include "core/port.h"
#include "core/simulation.h"
#include "nic_model/async_event.h"
#include "nic_model/cache.h"
#include "nic_model/dma_engine.h"
#include "nic_model/late_stores.h"
#include "nic_model/mmu.h"
#include "nic_model/pacing/policies.h"
#include "nic_model/pacing/rate_table.h"
#include "nic_model/pcie.h"
#include "nic_model/pipeline.h"
#include "nic_model/profile.h"
#include "nic_model/qp_table.h"
#include "nic_model/receive_buffer.h"
#include "nic_model/transmitter.h"

namespace fauxnic {

class CongestionAgent;
class QueuePair;
class Switchboard;

// Indexes 0 and 1 are both the IPv4 address, since programs assume either; 2 is the IPv6 one.
inline constexpr uint32_t kGidCount = 3;
IpAddress GidOf(HostId host, uint32_t index);

// One host's NIC: the parts that its queue pairs share. A host uses it by making memory regions,
// completion queues, receive queues and queue pairs on it, all of which it must outlive.
class Nic final : public Endpoint {
 public:
  struct Totals {
    uint64_t requests_executed = 0;  // By programs' queue pairs that have been destroyed.
    uint32_t queue_key_violations = 0;
    uint64_t damaged_packets = 0;
    uint64_t overruns = 0;       // Of the receive buffer.
    uint32_t contexts = 0;       // Of queue pairs, jetties and channels,
    uint32_t most_contexts = 0;  // and the most that it has had at once.
  };

  // All that has come in at the port, whatever became of it.
  struct Arrivals {
    uint64_t packets = 0;
    uint64_t wire_bytes = 0;
  };

  Nic(Simulation& simulation, HostId host, const Profile& profile, const PacingPolicies& policies,
      Port& port);
  ~Nic() override;

  void OnPacket(PacketPtr packet) override;
  void OnPause(Priorities priorities, bool paused) override {
    transmitter_.SetPaused(priorities, paused);
  }

  void Anticipate(const Packet& packet, int round) const override;

  // For queue pairs. Attach returns the new one's number.
  uint32_t Attach(QueuePair& qp, bool management);
  void Detach(const QueuePair& qp);
  void Drop(const Packet& packet, DropReason reason);

  // Null without congestion control.
  std::unique_ptr<CongestionAgent> MakeCongestionAgent(uint32_t mtu) const;

  // What its jetties share. It is made when first asked for.
  Switchboard& switchboard();
  const Switchboard* switchboard_if_any() const { return switchboard_.get(); }

  // A datagram queue pair joins a multicast group once, and leaves it before it is destroyed.
  void Join(const IpAddress& group, QueuePair& qp);
  void Leave(const IpAddress& group, const QueuePair& qp);

  // Null if there is none.
  QueuePair* FindQp(uint32_t number) const;
  // Leaves out the connection manager's.
  std::vector<QueuePair*> ProgramsQps() const;

  // Each hears of a crash, and of the port's going down and up, until it is removed.
  void AddListener(const AsyncEventHandler& listener) { listeners_.push_back(&listener); }
  void RemoveListener(const AsyncEventHandler& listener) { std::erase(listeners_, &listener); }

  // What faults do to the whole NIC. This returns whether anybody was using it.
  bool Crash();
  void SetPortUp(bool up);
  bool port_up() const { return port_up_; }
  void SetJammed(bool jammed) { receive_buffer_.SetJammed(jammed); }
  bool jammed() const { return receive_buffer_.jammed(); }

  // Null until there is a region with relaxed ordering, and latitude to use it.
  LateStores* late_stores() { return late_stores_.get(); }
  void AllowLateStores();
  // Carries out every transfer that is under way.
  void Settle();

  Simulation& simulation() { return simulation_; }
  HostId host() const { return host_; }
  const Profile& profile() const { return profile_; }
  const PacingPolicies& policies() const { return policies_; }
  Rate port_rate() const { return port_.rate(); }
  const Totals& totals() const { return totals_; }
  const Arrivals& arrivals() const { return arrivals_; }
  // The sum over all its queue pairs, past and present.
  QpCounters SumOfCounters() const;
  Time cycle() const { return cycle_; }
  Pcie& pcie() { return pcie_; }
  Mmu& mmu() { return mmu_; }
  DmaEngine& dma() { return dma_; }
  RateTable& rate_table() { return rate_table_; }
  Transmitter& transmitter() { return transmitter_; }
  const Transmitter& transmitter() const { return transmitter_; }
  const ReceiveBuffer& receive_buffer() const { return receive_buffer_; }

 private:
  friend class MemoryWindow;
  friend class Switchboard;

  QueuePair* Find(const Packet& packet);
  bool IsIntact(const Packet& packet);
  Time Process(PacketPtr packet, QueuePair& qp);
  void Distribute(const Packet& packet);
  void AddContext();
  void Retire(const QpCounters& counters, bool of_program);

  // Takes a packet through the receive pipeline, and calls `take(packet, processed_at)`. Returns
  // when it is no longer needed.
  template <typename Take>
  Time Process(PacketPtr packet, const QpId& qp, Contexts contexts, Take take);

  Simulation& simulation_;
  HostId host_;
  const Profile& profile_;
  Port& port_;
  // The last queue pair that got a request, or a response, is likely to get the next.
  std::array<QpTable::Slot, 2> recent_{};
  Arrivals arrivals_;
  Time cycle_;
  ReceiveBuffer receive_buffer_;
  Pcie pcie_;
  Cache contexts_;
  Cache translations_;
  Mmu mmu_;
  DmaEngine dma_;
  std::unique_ptr<LateStores> late_stores_;
  Pipeline receive_pipeline_;
  Transmitter transmitter_;
  QpTable queue_pairs_;

  // Hardly any packet needs what follows.
  Totals totals_;
  QpCounters counters_of_destroyed_;
  const PacingPolicies& policies_;
  RateTable rate_table_;
  std::map<IpAddress, std::vector<QueuePair*>> groups_;
  std::vector<const AsyncEventHandler*> listeners_;
  bool port_up_ = true;
  std::unique_ptr<Switchboard> switchboard_;
};

template <typename Take>
Time Nic::Process(PacketPtr packet, const QpId& qp, Contexts contexts, Take take) {
  const Time now = simulation_.now();
  const auto [piped, context] = receive_pipeline_.Pass(now, contexts);

  event::PacketReceived received = {.qp = qp,
                                    .sender = packet->sender,
                                    .psn = packet->psn,
                                    .opcode = packet->opcode,
                                    .syndrome = packet->syndrome,
                                    .bytes_stored = 0,
                                    .stages = {}};
  const Time departed_at = packet->departed_at;
  const Time queued = packet->queued;
  dma_.StartTally();
  take(std::move(packet), piped + context);

  const DmaEngine::Tally& dma = dma_.tally();
  const Time translated = piped + context + dma.misses;
  // Any time before it left was spent on an earlier copy that didn't get through.
  const std::array stages = {Stage{Delay::kRecovery, departed_at},
                             Stage{Delay::kWire, now - queued},
                             Stage{Delay::kQueues, now},
                             Stage{Delay::kNic, piped},
                             Stage{Delay::kCacheMisses, translated},
                             Stage{Delay::kPcie, translated + dma.bus}};
  received.bytes_stored = dma.bytes_stored;
  received.stages = stages;
  simulation_.Emit(received);
  return stages.back().until;
}

// A registration. Once it is destroyed, the NIC no longer touches the memory.
class MemoryRegion {
 public:
  MemoryRegion(Nic& nic, const Region& region);
  ~MemoryRegion();
  MemoryRegion(const MemoryRegion&) = delete;
  MemoryRegion& operator=(const MemoryRegion&) = delete;

  // It keeps its key. Neither this nor its destruction may come while it has windows.
  void Reregister(const Region& region);
  bool has_windows() const { return nic_.mmu().HasWindows(key_); }

  uint32_t key() const { return key_; }
  const Region& region() const { return nic_.mmu().RegionOf(key_); }
  const PageTable& pages() const { return nic_.mmu().PagesOf(key_); }

  // What pinning its pages and building their table costs the host.
  Time registration_time() const;

 private:
  void Announce() const;

  Nic& nic_;
  uint32_t key_;
};

// A key that send queues can bind to a part of a region.
class MemoryWindow {
 public:
  MemoryWindow(Nic& nic, const ProtectionDomain& domain, WindowType type)
      : nic_(nic), first_key_(nic.mmu().AddWindow(domain, type)) {}
  ~MemoryWindow();
  MemoryWindow(const MemoryWindow&) = delete;
  MemoryWindow& operator=(const MemoryWindow&) = delete;

  uint32_t first_key() const { return first_key_; }

 private:
  Nic& nic_;
  uint32_t first_key_;
};

}  // namespace fauxnic
