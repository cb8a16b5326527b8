#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/packet.h"
#include "core/units.h"
#include "nic_model/address_space.h"

namespace fauxnic {

// Carries out the NIC's transfers.
//
// Reaching another process costs a system call, so a transfer is timed at once but copied only when
// its result is first needed: a load when its packet leaves, a store when a completion or a reply
// would reveal it. What was queued by then goes in the same call. Model time is unaffected.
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

  void StartTally() {
    tally_ = {};
    offered_ = {};
  }
  Tally& tally() { return tally_; }

  // Until the next tally, a load of just these bytes takes them from here.
  void Offer(uint64_t address, std::span<const std::byte> bytes) {
    offered_at_ = address;
    offered_ = bytes;
  }

  // A loading packet must live until SettleLoads.
  void Load(AddressSpace& space, const Transfer& transfer, Packet& packet) {
    if (transfer.bytes.size() == offered_.size() && transfer.address == offered_at_) {
      std::ranges::copy(offered_, transfer.bytes.begin());
      return;
    }
    packet.loading = Loading::kPending;
    loads_.Add(space, transfer) = &packet;
  }
  void Store(AddressSpace& space, const Transfer& transfer, FaultMark mark) {
    stores_.Add(space, transfer) = mark;
  }

  // Keeps the source of queued stores alive until they are copied.
  void Hold(PacketPtr packet);

  void SettleLoads();
  // Loads go first, so that none sees a store that was asked for after it.
  void SettleAll() { Settle(stores_.transfers.size()); }
  // At least the stores that there were when stores_queued() gave `count`.
  void SettleUpTo(uint64_t count) {
    if (count > stores_settled_) SettleWholeMessages(count - stores_settled_);
  }

  uint64_t stores_queued() const { return stores_settled_ + stores_.transfers.size(); }

 private:
  template <typename Owner>
  struct Batch {
    // In place, since a copy would wait for the stores that made it to reach the cache.
    [[gnu::always_inline]] Owner& Add(AddressSpace& space, const Transfer& transfer) {
      Transfer& added = transfers.emplace_back();
      added.address = transfer.address;
      added.bytes = {transfer.bytes.data(), transfer.bytes.size()};
      added.ends_message = transfer.ends_message;
      spaces.push_back(&space);
      return owners.emplace_back();
    }

    std::vector<Transfer> transfers;
    std::vector<AddressSpace*> spaces;
    std::vector<Owner> owners;
  };

  struct Held {
    PacketPtr packet;
    uint64_t stores_queued = 0;
  };

  void SettleWholeMessages(size_t least);
  void Settle(size_t stores);

  Tally tally_;
  std::span<const std::byte> offered_;
  uint64_t offered_at_ = 0;
  Batch<Packet*> loads_;
  Batch<FaultMark> stores_;
  std::vector<Held> held_;
  uint64_t stores_settled_ = 0;
};

}  // namespace fauxnic
