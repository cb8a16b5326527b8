#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <fauxnic/rma_cache.h>

#include "verbs_shim/rma/range.h"
#include "verbs_shim/rma/unmap_log.h"

namespace fauxnic::rma {

// Memory, and the rights to it.
struct Coverage {
  Range range;
  int access = 0;

  bool operator==(const Coverage&) const = default;
};

// One registration. It is deregistered once it is neither in lookup nor in use.
struct Cache::Entry {
  Coverage coverage;
  size_t users = 0;
  bool in_lookup = false;
  std::list<Entry>::iterator self;
  ibv_mr* mr = nullptr;
  std::shared_ptr<Table> table;  // So that a region can outlive its cache.
  std::vector<std::function<void()>> when_deregistered;
};

// A cache's regions and rules. Its arguments have been checked and aligned.
class __attribute__((visibility("hidden"))) Cache::Table
    : public std::enable_shared_from_this<Table> {
 public:
  Table(Callbacks callbacks, const Options& options);

  Entry& Get(const Coverage& wanted);
  void Put(Entry& entry);
  void Invalidate(Range range);
  void Invalidate(Entry& entry, std::function<void()> done);

  Counters counters();
  const Options& options() const { return options_; }
  bool reuses_regions() const { return unmaps_ != nullptr; }

 private:
  // These need the lock.
  bool CatchUp();
  Entry* Find(const Coverage& wanted) const;
  std::vector<Entry*> Overlapping(Range range) const;
  Entry& Add(const Coverage& wanted);
  void Withdraw(Range range, uint64_t& counter);
  void Withdraw(Entry& entry, uint64_t& counter);
  void Deregister(const Entry& entry);
  void Evict();

  const Callbacks callbacks_;
  const Options options_;
  const UnmapLog* const unmaps_;

  std::mutex mutex_;
  uint64_t next_unmap_ = 0;
  std::map<uintptr_t, Entry*> lookup_;  // By the end of the range. No two overlap.
  std::list<Entry> in_use_;
  std::list<Entry> idle_;  // The least recently used is first.
  Counters counters_;
};

}  // namespace fauxnic::rma
