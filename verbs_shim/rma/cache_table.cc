#include "verbs_shim/rma/cache_table.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <utility>

#include <infiniband/verbs.h>

#include "verbs_shim/rma/errors.h"
#include "verbs_shim/rma/unmap_watch.h"

namespace fauxnic::rma {
namespace {

bool Writes(const Coverage& coverage) { return (coverage.access & IBV_ACCESS_LOCAL_WRITE) != 0; }

// It faults the pages in, as registering them would. Before Linux 5.14 it always says no.
bool IsWritable(Range range) {
  const uintptr_t page = range.begin & -kPageSize;
  return madvise(reinterpret_cast<void*>(page), range.end - page, MADV_POPULATE_WRITE) == 0;
}

// What covers both, or just `wanted` if that would ask to write to a page that can't be written.
Coverage Merged(const Coverage& wanted, const Coverage& old) {
  if (Writes(wanted) != Writes(old) && !IsWritable(Writes(old) ? wanted.range : old.range)) {
    return wanted;
  }
  return {
      {std::min(wanted.range.begin, old.range.begin), std::max(wanted.range.end, old.range.end)},
      wanted.access | old.access};
}

}  // namespace

CacheTable::CacheTable(Cache::Callbacks callbacks, const Cache::Options& options)
    : callbacks_(std::move(callbacks)), options_(options), unmaps_(WatchUnmaps()) {}

CacheEntry& CacheTable::Get(const Coverage& wanted) {
  const std::lock_guard lock(mutex_);
  ++counters_.gets;
  const bool was_behind = CatchUp();
  CacheEntry* const entry = lookup_.Find(wanted);
  if (entry == nullptr) {
    ++counters_.misses;
    return Add(wanted);
  }
  ++(was_behind ? counters_.slow_hits : counters_.fast_hits);
  ++entry->users;
  return *entry;
}

void CacheTable::Put(CacheEntry& entry) {
  std::unique_lock lock(mutex_);
  ++counters_.puts;
  CatchUp();
  if (--entry.users > 0) return;
  if (entry.in_lookup) {
    idle_.OnIdle(entry);
    if (IsOverLimit()) Evict();
    return;
  }
  Deregister(entry);
  // It outlasts the lock: the entry may hold the last reference to this table, and its callbacks
  // may use the cache.
  std::list<CacheEntry> finished;
  finished.splice(finished.end(), entries_, entry.self);
  lock.unlock();
  for (const auto& done : entry.when_deregistered) done();
}

void CacheTable::Invalidate(Range range) {
  const std::lock_guard lock(mutex_);
  CatchUp();
  Withdraw(range, counters_.invalidations);
}

void CacheTable::Invalidate(CacheEntry& entry, std::function<void()> done) {
  const std::lock_guard lock(mutex_);
  CatchUp();
  if (done) entry.when_deregistered.push_back(std::move(done));
  if (entry.in_lookup) Withdraw(entry, counters_.invalidations);
}

Cache::Counters CacheTable::counters() {
  const std::lock_guard lock(mutex_);
  CatchUp();
  return counters_;
}

// Withdraws what has been unmapped since the last call, and says whether there was any news.
bool CacheTable::CatchUp() {
  const uint64_t end = unmaps_.end();
  if (next_unmap_ == end) return false;
  for (; next_unmap_ < end && !lookup_.empty(); ++next_unmap_) {
    Withdraw(unmaps_.Read(next_unmap_), counters_.unmaps);
  }
  next_unmap_ = end;
  return true;
}

// Nothing changes until the registration has succeeded.
CacheEntry& CacheTable::Add(const Coverage& wanted) {
  std::list<CacheEntry> added(1);
  CacheEntry& entry = added.front();
  const auto try_to_register = [&](const Coverage& coverage) {
    entry.coverage = coverage;
    entry.mr = callbacks_.register_memory(reinterpret_cast<void*>(coverage.range.begin),
                                          coverage.range.length(), coverage.access);
    return entry.mr != nullptr;
  };

  const std::vector<CacheEntry*> olds = lookup_.Overlapping(wanted.range);
  Coverage merged = wanted;
  for (const CacheEntry* old : olds) merged = Merged(merged, old->coverage);
  // The others' part may have been protected since, or be on its way out.
  if (!try_to_register(merged) && (merged == wanted || !try_to_register(wanted))) {
    const int error = errno;
    Fail(error, "registering " + std::to_string(wanted.range.length()) + " bytes");
  }
  ++counters_.registrations;
  ++counters_.regions;
  counters_.bytes += entry.coverage.range.length();

  for (CacheEntry* old : olds) {
    Withdraw(*old, entry.coverage.Covers(old->coverage) ? counters_.merges : counters_.evictions);
  }
  entry.users = 1;
  entry.self = added.begin();
  entry.table = shared_from_this();
  entry.in_lookup = reuses_regions();
  if (entry.in_lookup) lookup_.Insert(entry);
  entries_.splice(entries_.end(), added);
  Evict();
  return entry;
}

void CacheTable::Withdraw(Range range, uint64_t& counter) {
  for (CacheEntry* entry : lookup_.Overlapping(range)) Withdraw(*entry, counter);
}

void CacheTable::Withdraw(CacheEntry& entry, uint64_t& counter) {
  ++counter;
  lookup_.Erase(entry);
  idle_.Erase(entry);
  entry.in_lookup = false;
  if (entry.users > 0) return;
  Deregister(entry);
  entries_.erase(entry.self);
}

void CacheTable::Deregister(const CacheEntry& entry) {
  callbacks_.deregister_memory(entry.mr);
  ++counters_.deregistrations;
  --counters_.regions;
  counters_.bytes -= entry.coverage.range.length();
}

bool CacheTable::IsOverLimit() const {
  return counters_.regions > options_.max_regions || counters_.bytes > options_.max_bytes;
}

void CacheTable::Evict() {
  while (IsOverLimit()) {
    CacheEntry* const oldest = idle_.Oldest();
    if (oldest == nullptr) return;
    Withdraw(*oldest, counters_.evictions);
  }
}

}  // namespace fauxnic::rma
