#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <vector>

#include <fauxnic/rma_cache.h>

#include "verbs_shim/rma/range.h"

namespace fauxnic::rma {

// Memory, and the rights to it.
struct Coverage {
  Range range;
  int access = 0;

  bool Covers(const Coverage& other) const {
    return range.Contains(other.range) && (other.access & ~access) == 0;
  }
  bool operator==(const Coverage&) const = default;
};

// One registration. It is deregistered once it is neither in lookup nor in use. All that a hit
// and its release touch is in the first cache line.
struct alignas(64) CacheEntry {
  Coverage coverage;
  size_t users = 0;
  bool in_lookup = false;
  uint64_t idle_since = 0;  // These two are IdleOrder's.
  uint64_t filed_under = 0;
  std::shared_ptr<CacheTable> table;  // So that a region can outlive its cache.
  ibv_mr* mr = nullptr;
  std::list<CacheEntry>::iterator self;
  std::vector<std::function<void()>> when_deregistered;
};

}  // namespace fauxnic::rma
