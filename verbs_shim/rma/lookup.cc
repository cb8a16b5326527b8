#include "verbs_shim/rma/lookup.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace fauxnic::rma {

// With a mapping of their own, only the hints in use take memory.
Hints::Hints(int shift)
    : shift_(shift),
      slots_(static_cast<Slots*>(mmap(nullptr, sizeof(Slots), PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  if (slots_ == MAP_FAILED) throw std::bad_alloc();
}

Hints::~Hints() { munmap(slots_, sizeof(Slots)); }

void Hints::Forget(const CacheEntry& entry) {
  const Range range = entry.coverage.range;
  const uintptr_t first = range.begin >> shift_;
  const uintptr_t last = std::min((range.end - 1) >> shift_, first + slots_->size() - 1);
  for (uintptr_t span = first; span <= last; ++span) {
    if (At(span << shift_) == &entry) At(span << shift_) = nullptr;
  }
}

void Lookup::Insert(CacheEntry& entry) { by_end_.emplace(entry.coverage.range.end, &entry); }

void Lookup::Erase(const CacheEntry& entry) {
  by_end_.erase(entry.coverage.range.end);
  blocks_.Forget(entry);
  pages_.Forget(entry);
}

CacheEntry* Lookup::Search(const Coverage& wanted) {
  const uintptr_t address = wanted.range.begin;
  const auto found = by_end_.upper_bound(address);
  if (found == by_end_.end() || !found->second->coverage.Covers(wanted)) return nullptr;
  const bool has_block = found->second->coverage.range.Contains(blocks_.SpanAround(address));
  return (has_block ? blocks_ : pages_).At(address) = found->second;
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
