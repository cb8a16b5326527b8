#include "nic_model/mmu.h"

#include <algorithm>

namespace fauxnic {

uint32_t Mmu::Register(const Region& region) {
  if (free_indexes_.empty()) {
    // A random first variant makes keys differ between hosts, so that swapping two is noticed.
    free_indexes_.Push(static_cast<uint32_t>(entries_.size()));
    entries_.push_back({.region = {}, .key = static_cast<uint8_t>(random_.Next())});
  }
  const uint32_t index = free_indexes_.Pop();
  Entry& entry = entries_[index];
  AddressSpace& memory = region.domain->memory;
  entry = {
      .region = region,
      .key = index << kVariantBits | static_cast<uint8_t>(entry.key + 1),
      .serial = ++registrations_,
      .pages = {region.address, region.length, region.page_size, Mix(salt_, memory.identity())}};
  if (frames_ == FrameSource::kPagemap && region.page_size == kSmallPage) {
    entry.pages.Adopt(memory.FindFrames(entry.pages.first_page(), entry.pages.page_count()));
  }
  return entry.key;
}

void Mmu::Deregister(uint32_t key) {
  entries_[key >> kVariantBits] = {.region = {}, .key = key};
  free_indexes_.Push(key >> kVariantBits);
}

// The cache is tagged by registration, since a key comes round again and old lines must not hit.
Time Mmu::Walk(uint32_t key, uint64_t address, uint32_t length) {
  constexpr uint64_t kPagesPerLine = 8;
  if (!translations_.can_miss()) return Time::zero();
  const Entry& entry = entries_[key >> kVariantBits];
  const PageTable& pages = entry.pages;
  const uint64_t last = pages.IndexOf(address + length - 1) / kPagesPerLine;
  Time wait{};
  for (uint64_t line = pages.IndexOf(address) / kPagesPerLine; line <= last; ++line) {
    wait = std::max(wait, translations_.Fetch(line << 32 | entry.serial));
  }
  return wait;
}

}  // namespace fauxnic
