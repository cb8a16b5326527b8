#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/delay_line.h"
#include "nic_model/address_space.h"
#include "nic_model/dma_engine.h"
#include "nic_model/mmu.h"
#include "transport/memory_port.h"

namespace fauxnic {

class Nic;

// One requester's or responder's way to memory, through the MMU and the DMA engine.
class DmaChannel final : public MemoryPort {
 public:
  // The domains differ for a responder whose shared receive queue belongs to another.
  DmaChannel(Nic& nic, const QpId& qp, const ProtectionDomain& local_domain,
             const ProtectionDomain& remote_domain, Footprint& footprint);

  bool Permits(const Segment& segment, Access access) override;
  bool Admits(uint32_t key, uint32_t token) override;
  bool PageIn(std::span<const Segment> segments, uint64_t length, Access access) override;
  bool Load(const Placement& from, Packet& packet) override;
  bool Store(const Placement& to, PacketPtr packet) override;
  std::optional<uint64_t> Update(const Segment& word, const AtomicUpdate& update) override;
  bool Bind(uint32_t key, const WindowBinding& binding) override;
  bool Invalidate(uint32_t key, bool by_peer) override;
  void Sync(SyncListener& listener) override;

  // Like PageIn, but says when.
  Time PresentAt(std::span<const Segment> segments, uint64_t length, Access access);
  Time PresentAt(const SendRequest& request) {
    return PresentAt(request.segments, request.length,
                     Fetches(request.operation) ? Access::kLocalWrite : Access::kLocalRead);
  }

  // For one that stores and syncs for most packets, and not only loads.
  void AddStoresToFootprint();

  // Under XRC each request chooses its own.
  void UseDomain(const ProtectionDomain& domain) { local_domain_ = remote_domain_ = &domain; }
  const ProtectionDomain& remote_domain() const { return *remote_domain_; }

  void StartAt(Time time) override {
    start_ = time;
    busy_until_ = std::max(busy_until_, time);
  }

  // Finishes the transfers under way, and answers none of the outstanding Syncs. Returns false
  // if a store has faulted.
  bool Abort();

 private:
  struct PendingSync {
    SyncListener* listener = nullptr;
    uint64_t epoch = 0;
    uint64_t stores_before = 0;
  };

  Mmu::Client ClientFor(Access access) const;
  // Like the MMU's, but it tells of a refusal.
  std::optional<uint64_t> Translate(const Segment& segment, Access access) const;
  void Object(Segment segment, Access access) const;
  // Returns false, for its callers to pass on.
  bool Complain(std::string_view cause) const;

  // Calls `visit(piece, offset, over_pcie)` for each piece of a payload, and tallies the wait for
  // its translation, unless a key forbids any of them.
  template <typename Visit>
  bool ForEachPiece(const Placement& placement, uint32_t size, const Visit& visit);

  void TallyWalk(uint32_t key, uint64_t address, uint32_t length);
  bool OverPcie(uint32_t key) const;
  void Answer(const PendingSync& sync);

  Nic& nic_;
  const ProtectionDomain* local_domain_;
  const ProtectionDomain* remote_domain_;
  QpId qp_;
  Footprint& footprint_;
  Time start_{};
  Time busy_until_{};  // When the last store will have left the NIC.

  // Loads need none of these.
  DelayLine<PendingSync> syncs_;
  uint64_t epoch_ = 0;  // How many Syncs have been asked for.
  Time late_until_{};   // When its late stores will have landed.
  uint64_t last_store_ = 0;
  uint64_t earliest_fault_ = DmaEngine::kNoFault;  // An epoch.
};

}  // namespace fauxnic
