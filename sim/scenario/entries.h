#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"

namespace fauxnic {

// One [[flow]], [[workload]] or [[group]], with all that is assigned to it.
struct Entry {
  // The assignment to `key` that wins, if there is any.
  const Assignment* Find(std::string_view key) const;

  std::string table;
  size_t index = 0;  // Among those of its table.
  std::string name;
  std::string origin;
  std::vector<Assignment> assignments = {};  // Their keys start from the entry, as in "size".
};

struct Document {
  std::vector<Entry> entries;  // Flows and workloads, in the order of the input.
  std::vector<Entry> groups;
  std::vector<Assignment> settings;  // All the rest.
};

// Names the entries, and hands each the keys that reach it, as "flow.bulk.size" and "flow.0.size"
// do.
absl::StatusOr<Document> SortIntoEntries(const std::vector<Assignment>& assignments);

}  // namespace fauxnic
