#include "nic_model/dma_channel.h"

#include <algorithm>
#include <array>
#include <span>

#include <absl/container/inlined_vector.h>

#include "nic_model/nic.h"

namespace fauxnic {

DmaChannel::DmaChannel(Nic& nic, const ProtectionDomain& local_domain,
                       const ProtectionDomain& remote_domain)
    : nic_(nic),
      local_domain_(local_domain),
      remote_domain_(remote_domain),
      syncs_(nic.simulation().events, [this](const PendingSync& sync) { Answer(sync); }) {}

const ProtectionDomain& DmaChannel::DomainFor(Access access) const {
  return access <= Access::kLocalWrite ? local_domain_ : remote_domain_;
}

bool DmaChannel::Permits(const Segment& segment, Access access) {
  return segment.length == 0 || nic_.mmu().Translate(DomainFor(access), segment, access);
}

template <typename Visit>
bool DmaChannel::ForEachPiece(const Placement& placement, std::span<std::byte> payload,
                              Visit visit) {
  absl::InlinedVector<Transfer, 4> pieces;
  uint64_t skip = placement.offset;
  for (const Segment& segment : placement.segments) {
    if (payload.empty()) break;
    if (skip >= segment.length) {
      skip -= segment.length;
      continue;
    }
    const auto length = static_cast<uint32_t>(std::min(segment.length - skip, payload.size()));
    const std::optional<uint64_t> address =
        nic_.mmu().Translate(DomainFor(placement.access),
                             {segment.address + skip, length, segment.key}, placement.access);
    if (!address) return false;
    pieces.push_back({.address = *address, .bytes = payload.first(length)});
    payload = payload.subspan(length);
    skip = 0;
  }
  if (!payload.empty()) return false;
  std::ranges::for_each(pieces, visit);
  return true;
}

bool DmaChannel::Load(const Placement& from, Packet& packet) {
  if (packet.payload_size == 0) return true;
  AddressSpace& space = DomainFor(from.access).memory;
  return ForEachPiece(from, packet.pool->AttachPayload(packet), [&](const Transfer& piece) {
    packet.loaded_at = nic_.dma().Load(space, piece, packet);
  });
}

bool DmaChannel::Store(const Placement& to, PacketPtr packet) {
  AddressSpace& space = DomainFor(to.access).memory;
  const bool permitted = ForEachPiece(to, packet->bytes(), [&](const Transfer& piece) {
    const Time done =
        nic_.dma().Store(space, piece, {.earliest = &earliest_fault_, .epoch = epoch_});
    busy_until_ = std::max(busy_until_, done);
    last_store_ = nic_.dma().stores_queued();
  });
  nic_.dma().Hold(std::move(packet));
  return permitted;
}

// Atomic among all the fabric's NICs, which share one thread, though not against the CPU.
std::optional<uint64_t> DmaChannel::Update(const Segment& word, const AtomicUpdate& update) {
  const std::optional<uint64_t> address =
      nic_.mmu().Translate(remote_domain_, word, Access::kRemoteAtomic);
  if (!address) return std::nullopt;
  nic_.dma().SettleAll();
  // What follows a write that faulted must not be executed.
  if (earliest_fault_ != DmaEngine::kNoFault) return std::nullopt;
  const Profile::Timing& timing = nic_.profile().timing;
  busy_until_ = std::max(busy_until_, nic_.simulation().now()) + timing.dma_read;

  uint64_t value = 0;
  const std::array transfer = {
      Transfer{.address = *address, .bytes = std::as_writable_bytes(std::span(&value, 1))}};
  if (remote_domain_.memory.Read(transfer) == 0) return std::nullopt;
  const uint64_t original = value;
  if (update.compare && *update.compare != original) return original;
  value = update.compare ? update.swap_or_add : original + update.swap_or_add;
  if (remote_domain_.memory.Write(transfer) == 0) return std::nullopt;
  return original;
}

void DmaChannel::Sync(SyncListener& listener) {
  syncs_.Push(std::max(busy_until_, nic_.simulation().now()) + nic_.profile().timing.receive,
              {.listener = &listener, .epoch = epoch_++, .stores_before = last_store_});
}

void DmaChannel::Answer(const PendingSync& sync) {
  if (nic_.dma().stores_settled() < sync.stores_before) nic_.dma().SettleAll();
  sync.listener->OnSynced(earliest_fault_ > sync.epoch);
}

void DmaChannel::Abort() {
  nic_.dma().SettleAll();
  syncs_.Discard([](const PendingSync&) { return true; });
  earliest_fault_ = DmaEngine::kNoFault;
}

}  // namespace fauxnic
