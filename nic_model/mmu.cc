#include "nic_model/mmu.h"

namespace fauxnic {

uint32_t Mmu::Register(const Region& region) {
  if (free_indexes_.empty()) {
    // A random first variant makes keys differ between hosts, so that swapping two is noticed.
    free_indexes_.Push(static_cast<uint32_t>(entries_.size()));
    entries_.push_back({.region = {}, .key = static_cast<uint8_t>(random_.Next())});
  }
  const uint32_t index = free_indexes_.Pop();
  Entry& entry = entries_[index];
  entry = {.region = region, .key = index << kVariantBits | static_cast<uint8_t>(entry.key + 1)};
  return entry.key;
}

void Mmu::Deregister(uint32_t key) {
  entries_[key >> kVariantBits].region = {};
  free_indexes_.Push(key >> kVariantBits);
}

std::optional<uint64_t> Mmu::Translate(const ProtectionDomain& domain, const Segment& segment,
                                       Access access) const {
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
