#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include <fauxnic/rma_cache.h>

#include "verbs_shim/rma/cache_entry.h"
#include "verbs_shim/rma/idle_order.h"
#include "verbs_shim/rma/lookup.h"
#include "verbs_shim/rma/unmap_log.h"

namespace fauxnic::rma {

// A cache's regions and rules. Its arguments have been checked and aligned.
class CacheTable : public std::enable_shared_from_this<CacheTable> {
 public:
  CacheTable(Cache::Callbacks callbacks, const Cache::Options& options);

  CacheEntry& Get(const Coverage& wanted);
  void Put(CacheEntry& entry);
  void Invalidate(Range range);
  void Invalidate(CacheEntry& entry, std::function<void()> done);

  Cache::Counters counters();
  const Cache::Options& options() const { return options_; }
  bool reuses_regions() const { return !unmaps_.closed(); }

 private:
  // These need the lock.
  bool CatchUp();
  CacheEntry& Add(const Coverage& wanted);
  void Withdraw(Range range, uint64_t& counter);
  void Withdraw(CacheEntry& entry, uint64_t& counter);
  void Deregister(const CacheEntry& entry);
  bool IsOverLimit() const;
  void Evict();

  const Cache::Callbacks callbacks_;
  const Cache::Options options_;
  const UnmapLog& unmaps_;

  std::mutex mutex_;
  uint64_t next_unmap_ = unmaps_.end();
  std::list<CacheEntry> entries_;
  Lookup lookup_;
  IdleOrder idle_;
  Cache::Counters counters_;
};

}  // namespace fauxnic::rma
