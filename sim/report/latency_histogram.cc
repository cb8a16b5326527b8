#include "sim/report/latency_histogram.h"

#include <algorithm>
#include <bit>

namespace fauxnic {

// A bucket is all the values with the same eight leading bits.
void LatencyHistogram::Add(Time latency) {
  const auto picoseconds = static_cast<uint64_t>(latency.count());
  const uint64_t step = std::max<uint64_t>(1, std::bit_floor(picoseconds) >> 7);
  const Time ceiling(picoseconds | (step - 1));
  auto bucket = std::ranges::lower_bound(buckets_, ceiling, {}, &Bucket::ceiling);
  if (bucket == buckets_.end() || bucket->ceiling != ceiling) {
    bucket = buckets_.insert(bucket, {.ceiling = ceiling, .count = 0});
  }
  ++bucket->count;
  ++count_;
  max_ = std::max(max_, latency);
}

Time LatencyHistogram::Percentile(double fraction) const {
  uint64_t seen = 0;
  for (const auto& [ceiling, count] : buckets_) {
    seen += count;
    if (static_cast<double>(seen) >= fraction * static_cast<double>(count_)) {
      return std::min(ceiling, max_);
    }
  }
  return max_;
}

}  // namespace fauxnic
