#include "sim/report/latency_histogram.h"

#include <algorithm>

#include "sim/report/histogram.h"

namespace fauxnic {

void LatencyHistogram::Add(Time latency) {
  uncounted_[count_ % uncounted_.size()] = BucketOf(latency.count());
  max_ = std::max(max_, latency);
  if (++count_ % uncounted_.size() == 0) CountInto(tallies_, uncounted_);
}

void LatencyHistogram::CountInto(std::vector<Tally>& tallies, std::span<const uint16_t> buckets) {
  for (const uint16_t bucket : buckets) {
    auto tally = std::ranges::partition_point(
        tallies, [bucket](const Tally& other) { return other.bucket < bucket; });
    if (tally == tallies.end() || tally->bucket != bucket) {
      tally = tallies.insert(tally, {.bucket = bucket, .count = 0});
    }
    ++tally->count;
  }
}

Time LatencyHistogram::Percentile(double fraction) const {
  std::vector<Tally> tallies = tallies_;
  CountInto(tallies, std::span(uncounted_).first(count_ % uncounted_.size()));
  uint64_t seen = 0;
  for (const Tally& tally : tallies) {
    seen += tally.count;
    if (static_cast<double>(seen) >= fraction * static_cast<double>(count_)) {
      return std::min(Time(CeilingOf(tally.bucket)), max_);
    }
  }
  return max_;
}

}  // namespace fauxnic
