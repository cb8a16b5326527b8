#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "verbs_shim/rma/cache_entry.h"

namespace fauxnic::rma {

// Finds entries by address. No two of them overlap.
class Lookup {
 public:
  Lookup();
  Lookup(const Lookup&) = delete;
  Lookup& operator=(const Lookup&) = delete;
  ~Lookup();

  void Insert(CacheEntry& entry);
  void Erase(const CacheEntry& entry);

  CacheEntry* Find(const Coverage& wanted) {
    CacheEntry*& hint = HintOf(wanted.range.begin / kPageSize);
    if (hint != nullptr && hint->coverage.Covers(wanted)) return hint;
    const auto found = by_end_.upper_bound(wanted.range.begin);
    if (found == by_end_.end() || !found->second->coverage.Covers(wanted)) return nullptr;
    return hint = found->second;
  }
  std::vector<CacheEntry*> Overlapping(Range range) const;
  bool empty() const { return by_end_.empty(); }

 private:
  // Pages share a hint if they are a multiple of 4 GiB apart.
  using Hints = std::array<CacheEntry*, 1 << 20>;

  CacheEntry*& HintOf(uintptr_t page) { return (*hints_)[page % hints_->size()]; }

  std::map<uintptr_t, CacheEntry*> by_end_;
  // The entry that each page last led to. Walking the tree costs more than all the rest of a hit.
  Hints* hints_;
};

}  // namespace fauxnic::rma
