#include "nic_model/pacing/rate_table.h"

#include <algorithm>
#include <chrono>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"

namespace fauxnic {

Time CreditFor(uint64_t burst, Rate rate, uint32_t packet_size) {
  constexpr double kLongestSeconds = 86'400;
  if (burst <= packet_size) return {};
  const double seconds =
      8 * static_cast<double>(burst - packet_size) / static_cast<double>(rate.bits_per_second());
  return std::chrono::floor<Time>(
      std::chrono::duration<double>(std::min(seconds, kLongestSeconds)));
}

absl::StatusOr<RateTable::Reference> RateTable::Take(const RateLimit& limit, bool dedicated) {
  if (!highest_) return absl::UnimplementedError("this NIC holds no rate limits");
  if (limit.rate < kLowestLimit || limit.rate > *highest_) {
    return absl::InvalidArgumentError(absl::StrCat("a limit must be from ",
                                                   FormatRate(kLowestLimit), " to the port's ",
                                                   FormatRate(*highest_)));
  }
  if (const auto found = shared_.find(limit); found != shared_.end() && !dedicated) {
    return found->second.lock();
  }
  if (freed_.empty() && highest_index_ == size_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("all ", size_, " entries of the rate table are taken"));
  }
  const uint16_t index = freed_.empty() ? ++highest_index_ : freed_.extract(freed_.begin()).value();
  Reference entry(new Entry{.index = index, .limit = limit, .dedicated = dedicated},
                  [this](const Entry* last) { Free(last); });
  if (!dedicated) shared_[limit] = entry;
  return entry;
}

void RateTable::Free(const Entry* entry) {
  const std::unique_ptr<const Entry> owned(entry);
  freed_.insert(entry->index);
  if (!entry->dedicated) shared_.erase(entry->limit);
}

}  // namespace fauxnic
