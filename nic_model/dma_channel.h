#pragma once

#include <cstdint>
#include <optional>

#include "core/delay_line.h"
#include "nic_model/address_space.h"
#include "nic_model/dma_engine.h"
#include "transport/memory_port.h"

namespace fauxnic {

class Nic;

// One requester's or responder's way to memory, through the MMU and the DMA engine.
class DmaChannel final : public MemoryPort {
 public:
  // The domains differ for a responder whose shared receive queue belongs to another.
  DmaChannel(Nic& nic, const ProtectionDomain& local_domain, const ProtectionDomain& remote_domain);

  bool Permits(const Segment& segment, Access access) override;
  bool Load(const Placement& from, Packet& packet) override;
  bool Store(const Placement& to, PacketPtr packet) override;
  std::optional<uint64_t> Update(const Segment& word, const AtomicUpdate& update) override;
  void Sync(SyncListener& listener) override;

  // Finishes the transfers under way, and answers none of the outstanding Syncs.
  void Abort();

 private:
  struct PendingSync {
    SyncListener* listener = nullptr;
    uint64_t epoch = 0;
    uint64_t stores_before = 0;
  };

  const ProtectionDomain& DomainFor(Access access) const;

  // Calls `visit(transfer)` for each piece of the payload, unless a key forbids any of them.
  template <typename Visit>
  bool ForEachPiece(const Placement& placement, std::span<std::byte> payload, Visit visit);

  void Answer(const PendingSync& sync);

  Nic& nic_;
  const ProtectionDomain& local_domain_;
  const ProtectionDomain& remote_domain_;
  DelayLine<PendingSync> syncs_;
  Time busy_until_{};
  uint64_t epoch_ = 0;  // How many Syncs have been asked for.
  uint64_t last_store_ = 0;
  uint64_t earliest_fault_ = DmaEngine::kNoFault;  // An epoch.
};

}  // namespace fauxnic
