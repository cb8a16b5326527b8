#include "nic_model/dma_engine.h"

#include <algorithm>
#include <span>

namespace fauxnic {
namespace {

// Bounds what waits when nothing asks for it, and keeps the buffers within the CPU's cache.
constexpr size_t kMaxHeldPackets = 64;

template <typename Batch, typename Owner>
void Append(Batch& batch, AddressSpace& space, const Transfer& transfer, Owner owner) {
  batch.transfers.push_back(transfer);
  batch.spaces.push_back(&space);
  batch.owners.push_back(owner);
}

// Makes one call for each run of transfers in the same address space, and empties the batch.
template <typename Batch, typename Copy, typename IsCancelled, typename OnFault>
void CarryOut(Batch& batch, Copy copy, IsCancelled is_cancelled, OnFault on_fault) {
  for (size_t next = 0; next < batch.transfers.size();) {
    AddressSpace* const space = batch.spaces[next];
    size_t end = next;
    while (end < batch.spaces.size() && batch.spaces[end] == space &&
           !is_cancelled(batch.owners[end])) {
      ++end;
    }
    if (end > next) next += (space->*copy)(std::span(batch.transfers).subspan(next, end - next));
    if (next < end || (next < batch.spaces.size() && is_cancelled(batch.owners[next]))) {
      on_fault(batch.owners[next++]);
    }
  }
  batch.transfers.clear();
  batch.spaces.clear();
  batch.owners.clear();
}

}  // namespace

void DmaEngine::Load(AddressSpace& space, const Transfer& transfer, Packet& packet) {
  packet.loading = Loading::kPending;
  Append(loads_, space, transfer, &packet);
}

void DmaEngine::Store(AddressSpace& space, const Transfer& transfer, FaultMark mark) {
  Append(stores_, space, transfer, mark);
}

void DmaEngine::Hold(PacketPtr packet) {
  held_.push_back(std::move(packet));
  if (held_.size() >= kMaxHeldPackets) SettleAll();
}

void DmaEngine::SettleLoads() {
  for (Packet* packet : loads_.owners) packet->loading = Loading::kDone;
  CarryOut(
      loads_, &AddressSpace::Read, [](Packet* /*packet*/) { return false; },
      [](Packet* packet) { packet->loading = Loading::kFaulted; });
}

void DmaEngine::SettleAll() {
  SettleLoads();
  stores_settled_ = stores_queued();
  // Nothing lands behind a store that faulted, or a flag could announce data that never came.
  CarryOut(
      stores_, &AddressSpace::Write, [](FaultMark mark) { return *mark.earliest != kNoFault; },
      [](FaultMark mark) { *mark.earliest = std::min(*mark.earliest, mark.epoch); });
  held_.clear();
}

}  // namespace fauxnic
