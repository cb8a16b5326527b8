#pragma once

#include <cstdint>
#include <vector>

#include "core/packet.h"
#include "core/units.h"
#include "nic_model/address_space.h"

namespace fauxnic {

// Carries out the NIC's transfers.
//
// Reaching another process costs a system call, so a transfer is timed at once but copied only when
// its result is first needed: a load when its packet leaves, a store when a completion or a reply
// would reveal it. All that was queued by then goes in the same call. Model time is unaffected.
class DmaEngine {
 public:
  static constexpr uint64_t kNoFault = UINT64_MAX;

  // Where a store's fault is recorded: `*earliest` is lowered to `epoch`.
  struct FaultMark {
    uint64_t* earliest = nullptr;
    uint64_t epoch = 0;
  };

  // What the transfers for one packet come to. They start together, so the longest waits count.
  struct Tally {
    Time misses{};
    Time bus{};
    uint32_t bytes_stored = 0;
  };

  void StartTally() { tally_ = {}; }
  Tally& tally() { return tally_; }

  // A loading packet must live until SettleLoads.
  void Load(AddressSpace& space, const Transfer& transfer, Packet& packet);
  void Store(AddressSpace& space, const Transfer& transfer, FaultMark mark);

  // Keeps the source of queued stores alive until they are copied.
  void Hold(PacketPtr packet);

  void SettleLoads();
  // Loads go first, so that none sees a store that was asked for after it.
  void SettleAll();

  // A store is settled once stores_settled() has reached what stores_queued() was just after it.
  uint64_t stores_queued() const { return stores_settled_ + stores_.transfers.size(); }
  uint64_t stores_settled() const { return stores_settled_; }

 private:
  template <typename Owner>
  struct Batch {
    std::vector<Transfer> transfers;
    std::vector<AddressSpace*> spaces;
    std::vector<Owner> owners;
  };

  Tally tally_;
  Batch<Packet*> loads_;
  Batch<FaultMark> stores_;
  std::vector<PacketPtr> held_;
  uint64_t stores_settled_ = 0;
};

}  // namespace fauxnic
