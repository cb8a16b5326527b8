#pragma once

#include <cstdint>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include "traces/record.h"

namespace fauxnic::trace {

// The position of a part's first line. Positions count records from 1.
using PartId = uint64_t;
using PartSet = absl::flat_hash_set<PartId>;
inline constexpr PartId kNoPart = 0;

// Lines that are kept or dropped together: a post and its completion, an object's making and its
// destruction, or a queue pair's changes up to a reset.
struct Part {
  using Needs = absl::InlinedVector<PartId, 8>;
  struct Line {
    uint64_t position = 0;
    Record record;
  };

  template <typename T>
  const T* StartsWith() const {
    return lines.front().record.As<T>();
  }

  std::vector<Line> lines;
  Needs needs;
};
using Parts = absl::flat_hash_map<PartId, Part>;

// Those parts, and all that they need.
PartSet Closure(const Parts& parts, std::vector<PartId> roots);

// The lines of a closure in their old order, which make a trace of their own.
std::vector<Record> Excerpt(const Parts& parts, const PartSet& closure);

}  // namespace fauxnic::trace
