#pragma once

#include <cstdint>
#include <map>

#include "verbs_shim/rma/cache_entry.h"

namespace fauxnic::rma {

// Finds the least recently used of the entries that nobody holds.
//
// Moving an entry in a list would touch its neighbours on every hit. So a use only stamps it, and
// it is filed anew if it comes to the front with a later stamp.
class IdleOrder {
 public:
  void OnIdle(CacheEntry& entry) {
    entry.idle_since = ++clock_;
    if (entry.filed_under == kUnfiled) File(entry);
  }

  void Erase(CacheEntry& entry) {
    filed_.erase(entry.filed_under);
    entry.filed_under = kUnfiled;
  }

  // Null if there is none.
  CacheEntry* Oldest() {
    while (!filed_.empty()) {
      CacheEntry& entry = *filed_.begin()->second;
      if (entry.users == 0 && entry.filed_under == entry.idle_since) return &entry;
      Erase(entry);
      if (entry.users == 0) File(entry);
    }
    return nullptr;
  }

 private:
  static constexpr uint64_t kUnfiled = 0;

  void File(CacheEntry& entry) {
    entry.filed_under = entry.idle_since;
    filed_.emplace(entry.filed_under, &entry);
  }

  uint64_t clock_ = kUnfiled;
  std::map<uint64_t, CacheEntry*> filed_;
};

}  // namespace fauxnic::rma
