#include "verbs_shim/rma/unmap_log.h"

#include <sched.h>

#include <algorithm>

namespace fauxnic::rma {
namespace {

constexpr int kPageBits = 44;  // For 56-bit addresses, the widest that Linux gives out.
constexpr uint64_t kPageMask = (uint64_t{1} << kPageBits) - 1;

// A writer that has taken a number is two stores from done, unless it has lost its processor.
constexpr int kMaxYields = 1000;

// Laps count from 1, so that no word of a new log is valid.
uint64_t LapOf(uint64_t number) { return (number / UnmapLog::kCapacity + 1) << kPageBits; }

uint64_t PageOf(uintptr_t address) { return std::min(address / kPageSize, kPageMask); }

}  // namespace

void UnmapLog::Append(Range range) {
  if (range.end <= range.begin) return;
  const uint64_t number = end_.fetch_add(1);
  Slot& slot = slots_[number % kCapacity];
  slot.first_page.store(LapOf(number) | PageOf(range.begin), std::memory_order_relaxed);
  slot.last_page.store(LapOf(number) | PageOf(range.end - 1), std::memory_order_relaxed);
}

void UnmapLog::Close() {
  closed_.store(true);
  Append(kAllMemory);
}

Range UnmapLog::Read(uint64_t number) const {
  const Slot& slot = slots_[number % kCapacity];
  for (int yields = 0; yields < kMaxYields && end() - number <= kCapacity; ++yields) {
    const uint64_t first = slot.first_page.load(std::memory_order_relaxed) ^ LapOf(number);
    const uint64_t last = slot.last_page.load(std::memory_order_relaxed) ^ LapOf(number);
    if ((first | last) <= kPageMask) return {first * kPageSize, (last + 1) * kPageSize};
    sched_yield();
  }
  return kAllMemory;
}

}  // namespace fauxnic::rma
