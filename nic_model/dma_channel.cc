#include "nic_model/dma_channel.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include <absl/strings/str_cat.h>

#include "nic_model/nic.h"
#include "transport/opcode.h"

namespace fauxnic {
namespace {

// Of an address space, whatever its class.
constexpr size_t kHotBytesOfMemory = 48;

// Calls `take(piece, offset)` for each segment's part of a payload. Returns false once that does,
// or if the segments are too short.
bool CutUp(const Placement& placement, uint32_t size, const auto& take) {
  uint64_t skip = placement.offset;
  uint32_t done = 0;
  for (const Segment& segment : placement.segments) {
    if (done == size) break;
    if (skip >= segment.length) {
      skip -= segment.length;
      continue;
    }
    const auto length =
        static_cast<uint32_t>(std::min<uint64_t>(segment.length - skip, size - done));
    if (!take(Segment{segment.address + skip, length, segment.key}, done)) return false;
    done += length;
    skip = 0;
  }
  return done == size;
}

// The last packet may be shorter than a word, and a send's length isn't known until it comes.
bool MayReachLastWord(const Placement& placement, const Packet& packet) {
  const Opcode opcode = OpcodeOf(packet);
  if (opcode.last || opcode.kind == PacketKind::kSend) return true;
  uint64_t length = 0;
  for (const Segment& segment : placement.segments) length += segment.length;
  return placement.offset + packet.payload_size + sizeof(uint64_t) > length;
}

uint64_t Combine(uint64_t original, const AtomicUpdate& update) {
  switch (update.compare ? Combining::kSwap : update.combining) {
    case Combining::kAdd: return original + update.swap_or_add;
    case Combining::kAnd: return original & update.swap_or_add;
    case Combining::kOr: return original | update.swap_or_add;
    case Combining::kXor: return original ^ update.swap_or_add;
    case Combining::kSwap: break;
  }
  return update.swap_or_add;
}

}  // namespace

DmaChannel::DmaChannel(Nic& nic, const QpId& qp, const ProtectionDomain& local_domain,
                       const ProtectionDomain& remote_domain, Footprint& footprint)
    : nic_(nic),
      local_domain_(&local_domain),
      remote_domain_(&remote_domain),
      qp_(qp),
      footprint_(footprint),
      syncs_(nic.simulation().events, [this](const PendingSync& sync) { Answer(sync); }) {
  footprint.AddRange(this, &syncs_);
  footprint.Add(&remote_domain);
  footprint.Add(&remote_domain.memory, kHotBytesOfMemory);
}

void DmaChannel::AddStoresToFootprint() {
  footprint_.AddRange(&syncs_, this + 1);
  syncs_.AddTo(footprint_);
}

Mmu::Client DmaChannel::ClientFor(Access access) const {
  return {.domain = IsRemote(access) ? *remote_domain_ : *local_domain_, .qp = qp_.serial};
}

// Every packet comes here, and the objection mustn't keep it from being inlined.
[[gnu::always_inline]] inline std::optional<uint64_t> DmaChannel::Translate(const Segment& segment,
                                                                            Access access) const {
  const std::optional<uint64_t> address = nic_.mmu().Translate(ClientFor(access), segment, access);
  if (!address) [[unlikely]]
    Object(segment, access);
  return address;
}

[[gnu::cold, gnu::noinline]] void DmaChannel::Object(Segment segment, Access access) const {
  Complain(nic_.mmu().ObjectionTo(ClientFor(access), segment, access));
}

bool DmaChannel::Complain(std::string_view cause) const {
  nic_.simulation().Emit(event::Trouble{.qp = qp_, .cause = cause});
  return false;
}

bool DmaChannel::OverPcie(uint32_t key) const {
  return nic_.mmu().RegionOf(key).backing != Backing::kOnChip;
}

bool DmaChannel::Permits(const Segment& segment, Access access) {
  return segment.length == 0 || Translate(segment, access);
}

bool DmaChannel::Admits(uint32_t key, uint32_t token) {
  const Region& region = nic_.mmu().RegionOf(key);
  return !region.has_token || region.token == token ||
         Complain(absl::StrCat("the token is not that of segment 0x", absl::Hex(key)));
}

bool DmaChannel::PageIn(std::span<const Segment> segments, uint64_t length, Access access) {
  return PresentAt(segments, length, access) <= nic_.simulation().now();
}

// A segment that its key forbids is left for the transfer to refuse.
Time DmaChannel::PresentAt(std::span<const Segment> segments, uint64_t length, Access access) {
  Mmu& mmu = nic_.mmu();
  Time ready{};
  if (!mmu.can_fault()) return ready;
  for (Segment segment : segments) {
    segment.length = static_cast<uint32_t>(std::min<uint64_t>(segment.length, length));
    length -= segment.length;
    if (const std::optional<uint64_t> address = mmu.Translate(ClientFor(access), segment, access)) {
      ready = std::max(ready, mmu.PageIn(segment.key, *address, segment.length, Writes(access)));
    }
  }
  return ready;
}

[[gnu::always_inline]] inline void DmaChannel::TallyWalk(uint32_t key, uint64_t address,
                                                         uint32_t length) {
  Time& misses = nic_.dma().tally().misses;
  misses = std::max(misses, nic_.mmu().Walk(key, address, length));
  nic_.mmu().AddTo(footprint_, key);
}

template <typename Visit>
[[gnu::always_inline]] inline bool DmaChannel::ForEachPiece(const Placement& placement,
                                                            uint32_t size, const Visit& visit) {
  footprint_.Follow(Footprint::kSegments, placement.segments.data());
  const auto move = [&](const Segment& piece, uint32_t offset) __attribute__((always_inline)) {
    const std::optional<uint64_t> address = Translate(piece, placement.access);
    if (!address) return false;
    TallyWalk(piece.key, *address, piece.length);
    visit(Segment{*address, piece.length, piece.key}, offset, OverPcie(piece.key));
    return true;
  };
  if (size == 0) return true;
  if (!placement.segments.empty() && placement.offset + size <= placement.segments[0].length) {
    const Segment& only = placement.segments[0];
    return move({only.address + placement.offset, size, only.key}, 0);
  }
  // None of it moves unless all of it may.
  const auto check = [&](const Segment& piece, uint32_t /*offset*/) {
    return Permits(piece, placement.access);
  };
  return CutUp(placement, size, check) && CutUp(placement, size, move);
}

bool DmaChannel::Load(const Placement& from, Packet& packet) {
  AddressSpace& space = ClientFor(from.access).domain.memory;
  DmaEngine& dma = nic_.dma();
  if (nic_.late_stores() != nullptr) nic_.Settle();
  return ForEachPiece(
      from, packet.payload_size, [&](const Segment& piece, size_t at, bool over_pcie) {
        if (over_pcie) {
          // A miss has waited out the link's backlog, so the read that follows it needn't again.
          const Time waited = std::min(dma.tally().misses, nic_.pcie().read_backlog());
          dma.tally().bus = std::max(dma.tally().bus, nic_.pcie().Read(piece.length) - waited);
        }
        if (!space.has_content()) return;
        dma.Load(space,
                 {piece.address, packet.pool->AttachPayload(packet).subspan(at, piece.length)},
                 packet);
      });
}

bool DmaChannel::Store(const Placement& to, PacketPtr packet) {
  AddressSpace& space = ClientFor(to.access).domain.memory;
  DmaEngine& dma = nic_.dma();
  DmaEngine::Tally& tally = dma.tally();
  const uint32_t size = packet->payload_size;
  const bool copies = packet->payload != nullptr && space.has_content();
  const bool permitted =
      ForEachPiece(to, size, [&](const Segment& piece, size_t at, bool over_pcie) {
        if (over_pcie) tally.bus = std::max(tally.bus, nic_.pcie().Write(piece.length));
        if (Mmu& mmu = nic_.mmu(); mmu.can_fault()) [[unlikely]] {
          // Only an unreliable message gets here before its pages.
          busy_until_ =
              std::max(busy_until_, mmu.PageIn(piece.key, piece.address, piece.length, true));
        }
        if (!copies) return;
        const Transfer transfer = {piece.address, packet->bytes().subspan(at, piece.length),
                                   MayReachLastWord(to, *packet)};
        if (LateStores* const late = nic_.late_stores()) {
          if (to.access == Access::kRemoteWrite) {
            const bool relaxed = nic_.mmu().RegionOf(piece.key).relaxed;
            late_until_ = std::max(late_until_, late->Store(space, transfer, relaxed) + 1ns);
            return;
          }
          late->LandAll();
        }
        dma.Store(space, transfer, {.earliest = &earliest_fault_, .epoch = epoch_});
        last_store_ = dma.stores_queued();
      });
  if (!permitted) return false;
  if (copies) dma.Hold(std::move(packet));
  tally.bytes_stored += size;
  busy_until_ = std::max(busy_until_, start_ + tally.misses + tally.bus);
  space.OnStore(size > 0 ? to.segments.front().key : 0, size,
                busy_until_ + nic_.pcie().write_latency());
  return true;
}

// Atomic among all the fabric's NICs, which share one thread, though not against the CPU.
std::optional<uint64_t> DmaChannel::Update(const Segment& word, const AtomicUpdate& update) {
  const std::optional<uint64_t> address = Translate(word, Access::kRemoteAtomic);
  if (!address) return std::nullopt;
  nic_.Settle();
  // What follows a write that faulted must not be executed.
  if (earliest_fault_ != DmaEngine::kNoFault) return std::nullopt;
  TallyWalk(word.key, *address, word.length);
  DmaEngine::Tally& tally = nic_.dma().tally();
  if (OverPcie(word.key))
    tally.bus = nic_.pcie().Read(word.length) + nic_.pcie().Write(word.length);
  // It reads only once what came before it has been written, which serialises a QP's atomics.
  busy_until_ = std::max(busy_until_, start_ + tally.misses) + tally.bus;

  uint64_t value = 0;
  const std::array transfer = {
      Transfer{.address = *address, .bytes = std::as_writable_bytes(std::span(&value, 1))}};
  if (remote_domain_->memory.Read(transfer) == 0) return std::nullopt;
  const uint64_t original = value;
  if (update.compare && *update.compare != original) return original;
  value = Combine(original, update);
  if (remote_domain_->memory.Write(transfer) == 0) return std::nullopt;
  remote_domain_->memory.OnStore(0, 0, busy_until_);
  return original;
}

// What the old binding allowed must have landed before anyone hears that it is gone.
bool DmaChannel::Bind(uint32_t key, const WindowBinding& binding) {
  nic_.Settle();
  return nic_.mmu().Bind({*remote_domain_, qp_.serial}, key, binding) ||
         Complain(
             "the window is gone or bound already, or its region lacks IBV_ACCESS_MW_BIND, the "
             "rights or the range");
}

bool DmaChannel::Invalidate(uint32_t key, bool by_peer) {
  nic_.Settle();
  return nic_.mmu().Invalidate({*remote_domain_, qp_.serial}, key, by_peer) ||
         Complain("the key to invalidate is not that of a type 2 window of this QP");
}

void DmaChannel::Sync(SyncListener& listener) {
  syncs_.Push(std::max({busy_until_, late_until_, nic_.simulation().now()}),
              {.listener = &listener, .epoch = epoch_++, .stores_before = last_store_});
}

void DmaChannel::Answer(const PendingSync& sync) {
  nic_.dma().SettleUpTo(sync.stores_before);
  sync.listener->OnSynced(earliest_fault_ > sync.epoch);
}

bool DmaChannel::Abort() {
  nic_.Settle();
  syncs_.Discard([](const PendingSync&) { return true; });
  return std::exchange(earliest_fault_, DmaEngine::kNoFault) == DmaEngine::kNoFault;
}

}  // namespace fauxnic
