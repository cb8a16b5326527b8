#include "nic_model/dma_engine.h"

#include <algorithm>
#include <span>

namespace fauxnic {
namespace {

// Bounds what waits when nothing asks for it, and keeps the buffers within the CPU's cache.
constexpr size_t kMaxHeldPackets = 64;

// Makes one call for each run of transfers in the same address space, up to `count` transfers, and
// takes those out of the batch.
template <typename Batch, typename Copy, typename IsCancelled, typename OnFault>
void CarryOut(Batch& batch, size_t count, Copy copy, IsCancelled is_cancelled, OnFault on_fault) {
  for (size_t next = 0; next < count;) {
    AddressSpace* const space = batch.spaces[next];
    size_t end = next;
    while (end < count && batch.spaces[end] == space && !is_cancelled(batch.owners[end])) ++end;
    if (end > next) next += (space->*copy)(std::span(batch.transfers).subspan(next, end - next));
    if (next < end || (next < count && is_cancelled(batch.owners[next]))) {
      on_fault(batch.owners[next++]);
    }
  }
  const auto drop = [count](auto& items) { items.erase(items.begin(), items.begin() + count); };
  drop(batch.transfers);
  drop(batch.spaces);
  drop(batch.owners);
}

}  // namespace

void DmaEngine::Hold(PacketPtr packet) {
  held_.emplace_back(std::move(packet), stores_queued());
  if (held_.size() >= kMaxHeldPackets) SettleAll();
}

void DmaEngine::SettleLoads() {
  for (Packet* packet : loads_.owners) packet->loading = Loading::kDone;
  CarryOut(
      loads_, loads_.transfers.size(), &AddressSpace::Read,
      [](Packet* /*packet*/) { return false; },
      [](Packet* packet) { packet->loading = Loading::kFaulted; });
}

// The first packets of the next message wait for the rest, with which they make one range.
void DmaEngine::SettleWholeMessages(size_t least) {
  size_t count = stores_.transfers.size();
  while (count > least && !stores_.transfers[count - 1].ends_message) --count;
  Settle(count);
}

void DmaEngine::Settle(size_t stores) {
  SettleLoads();
  stores_settled_ += stores;
  // Nothing lands behind a store that faulted, or a flag could announce data that never came.
  CarryOut(
      stores_, stores, &AddressSpace::Write,
      [](FaultMark mark) { return *mark.earliest != kNoFault; },
      [](FaultMark mark) { *mark.earliest = std::min(*mark.earliest, mark.epoch); });

  // The newest first, so that the pool gives their buffers out in the same order again.
  const auto needed = std::ranges::upper_bound(held_, stores_settled_, {}, &Held::stores_queued);
  for (auto spent = needed; spent != held_.begin();) (--spent)->packet.reset();
  held_.erase(held_.begin(), needed);
}

}  // namespace fauxnic
