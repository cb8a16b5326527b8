#include "nic_model/pacing/rate_table.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"

namespace fauxnic {

absl::StatusOr<RateTable::Reference> RateTable::Take(const RateLimit& limit, bool dedicated) {
  if (!highest_) return absl::UnimplementedError("this NIC holds no rate limits");
  if (limit.rate < kLowestLimit || limit.rate > *highest_) {
    return absl::InvalidArgumentError(absl::StrCat("a limit must be from ",
                                                   FormatRate(kLowestLimit), " to the port's ",
                                                   FormatRate(*highest_)));
  }
  size_t free = entries_.size();
  for (size_t i = 0; i < entries_.size(); ++i) {
    Reference entry = entries_[i].lock();
    if (!entry) {
      free = std::min(free, i);
    } else if (!dedicated && !entry->dedicated && entry->limit == limit) {
      return entry;
    }
  }
  if (free == size_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("all ", size_, " entries of the rate table are taken"));
  }
  if (free == entries_.size()) entries_.emplace_back();
  Reference entry = std::make_shared<const Entry>(
      Entry{.index = static_cast<uint16_t>(free + 1), .limit = limit, .dedicated = dedicated});
  entries_[free] = entry;
  return entry;
}

}  // namespace fauxnic
