#include "verbs_shim/rma/lookup.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace fauxnic::rma {

// With a mapping of their own, only the hints in use take memory.
Lookup::Lookup()
    : hints_(static_cast<Hints*>(mmap(nullptr, sizeof(Hints), PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  if (hints_ == MAP_FAILED) throw std::bad_alloc();
}

Lookup::~Lookup() { munmap(hints_, sizeof(Hints)); }

void Lookup::Insert(CacheEntry& entry) { by_end_.emplace(entry.coverage.range.end, &entry); }

void Lookup::Erase(const CacheEntry& entry) {
  const Range range = entry.coverage.range;
  by_end_.erase(range.end);
  const uintptr_t first = range.begin / kPageSize;
  const uintptr_t last = std::min((range.end - 1) / kPageSize, first + hints_->size() - 1);
  for (uintptr_t page = first; page <= last; ++page) {
    if (HintOf(page) == &entry) HintOf(page) = nullptr;
  }
}

std::vector<CacheEntry*> Lookup::Overlapping(Range range) const {
  std::vector<CacheEntry*> entries;
  for (auto next = by_end_.upper_bound(range.begin);
       next != by_end_.end() && next->second->coverage.range.begin < range.end; ++next) {
    entries.push_back(next->second);
  }
  return entries;
}

}  // namespace fauxnic::rma
