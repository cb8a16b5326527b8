#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/fifo.h"
#include "core/random.h"
#include "nic_model/address_space.h"
#include "nic_model/cache.h"
#include "nic_model/page_table.h"
#include "nic_model/profile.h"
#include "transport/memory_port.h"
#include "transport/work.h"

namespace fauxnic {

struct Region {
  const ProtectionDomain* domain = nullptr;
  uint64_t address = 0;  // In the program.
  uint64_t iova = 0;     // What work requests call that address.
  uint64_t length = 0;
  AccessRights rights;
  uint64_t page_size = kSmallPage;
};

inline constexpr uint64_t kMaxRegionSize = uint64_t{1} << 44;

// The key table and the page tables. Every DMA gets its address from here, which keeps it within a
// registered range, and waits for the translation of its pages.
class Mmu {
 public:
  Mmu(RandomStream random, FrameSource frames, Cache& translations)
      : random_(random), salt_(random_.Next()), frames_(frames), translations_(translations) {}

  // The key serves for local and remote access alike.
  uint32_t Register(const Region& region);
  void Deregister(uint32_t key);

  // Where `segment` starts in the domain's program, if its key allows this access to all of it.
  std::optional<uint64_t> Translate(const ProtectionDomain& domain, const Segment& segment,
                                    Access access) const;

  // How long the pages of a range that Translate gave keep its DMA waiting.
  Time Walk(uint32_t key, uint64_t address, uint32_t length);

  static constexpr size_t kEntrySize = 128;
  const void* EntryOf(uint32_t key) const { return &entries_[key >> kVariantBits]; }
  const PageTable& PagesOf(uint32_t key) const { return entries_[key >> kVariantBits].pages; }

 private:
  // A key is an index above an 8-bit variant, which changes at each reuse to expose stale keys.
  static constexpr int kVariantBits = 8;

  struct alignas(64) Entry {
    Region region;
    uint32_t key = 0;
    uint32_t serial = 0;  // Of the registration.
    PageTable pages = {};
  };
  static_assert(sizeof(Entry) == kEntrySize);

  RandomStream random_;
  uint64_t salt_;
  FrameSource frames_;
  Cache& translations_;
  std::vector<Entry> entries_{1};  // Index 0 is never used, so neither is key 0.
  Fifo<uint32_t> free_indexes_;
  uint32_t registrations_ = 0;
};

inline std::optional<uint64_t> Mmu::Translate(const ProtectionDomain& domain,
                                              const Segment& segment, Access access) const {
  const uint32_t index = segment.key >> kVariantBits;
  if (index >= entries_.size() || entries_[index].key != segment.key) return std::nullopt;
  const Region& region = entries_[index].region;
  if (region.domain != &domain || !region.rights.Allow(access)) return std::nullopt;

  // Written so that no sum can wrap.
  if (segment.address < region.iova) return std::nullopt;
  const uint64_t offset = segment.address - region.iova;
  if (offset > region.length || segment.length > region.length - offset) return std::nullopt;
  return region.address + offset;
}

}  // namespace fauxnic
