#pragma once

#include <array>
#include <cstdint>
#include <span>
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
  struct Tally {
    uint64_t bucket : 16;
    uint64_t count : 48;
  };

  static void CountInto(std::vector<Tally>& tallies, std::span<const uint16_t> buckets);

  std::vector<Tally> tallies_;  // Of the buckets in use, in order.
  uint64_t count_ = 0;
  Time max_{};
  // The latest samples are counted together, since the tallies are seldom in the cache.
  std::array<uint16_t, 16> uncounted_{};
};

}  // namespace fauxnic
