#pragma once

#include <cstdint>
#include <vector>

#include "core/units.h"

namespace fauxnic {

// Percentiles to within 1%, in memory that doesn't grow with the number of samples.
class LatencyHistogram {
 public:
  void Add(Time latency);

  uint64_t count() const { return count_; }
  Time max() const { return max_; }

  // The least latency that at least this fraction of the samples do not exceed.
  Time Percentile(double fraction) const;

 private:
  struct Bucket {
    Time ceiling;
    uint64_t count;
  };

  std::vector<Bucket> buckets_;  // Those in use, in order.
  uint64_t count_ = 0;
  Time max_{};
};

}  // namespace fauxnic
