#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "verbs_shim/rma/cache_entry.h"

namespace fauxnic::rma {

// The entry that each span of 2^shift bytes last led to. Spans that are far apart share a hint.
class Hints {
 public:
  explicit Hints(int shift);
  Hints(const Hints&) = delete;
  Hints& operator=(const Hints&) = delete;
  ~Hints();

  CacheEntry*& At(uintptr_t address) { return (*slots_)[(address >> shift_) % slots_->size()]; }
  Range SpanAround(uintptr_t address) const {
    return Range::Of(address >> shift_ << shift_, uintptr_t{1} << shift_);
  }
  void Forget(const CacheEntry& entry);

 private:
  using Slots = std::array<CacheEntry*, 1 << 20>;

  const int shift_;
  Slots* const slots_;
};

// Finds entries by address. No two of them overlap.
class Lookup {
 public:
  void Insert(CacheEntry& entry);
  void Erase(const CacheEntry& entry);

  CacheEntry* Find(const Coverage& wanted) {
    for (Hints* const hints : {&blocks_, &pages_}) {
      CacheEntry* const hint = hints->At(wanted.range.begin);
      if (hint != nullptr && hint->coverage.Covers(wanted)) return hint;
    }
    return Search(wanted);
  }
  std::vector<CacheEntry*> Overlapping(Range range) const;
  bool empty() const { return by_end_.empty(); }

 private:
  CacheEntry* Search(const Coverage& wanted);

  std::map<uintptr_t, CacheEntry*> by_end_;
  // Walking the tree costs more than all the rest of a hit. As in a page table, an entry that has a
  // whole block of 16 pages needs only one hint for it, so that more of them stay in the caches.
  Hints blocks_{16};
  Hints pages_{12};
};

}  // namespace fauxnic::rma
