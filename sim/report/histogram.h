#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace fauxnic {

// A bucket is all the values with the same eight leading bits.
inline constexpr int kBitsAfterFirst = 7;

constexpr uint16_t BucketOf(uint64_t value) {
  const uint64_t dropped = std::bit_width(value >> (kBitsAfterFirst + 1));
  return static_cast<uint16_t>((dropped << kBitsAfterFirst) + (value >> dropped));
}
uint64_t CeilingOf(size_t bucket);

// Counts integers of any size to within 1%, cheaply enough to be fed for each packet. It takes
// 58 KiB, so it is for a whole run; each flow has a LatencyHistogram.
class Histogram {
 public:
  struct Point {
    uint64_t value = 0;
    double fraction = 0;  // Of the samples, that don't exceed it.
  };

  static constexpr size_t kMostPoints = 200;

  void Add(uint64_t value) {
    ++counts_[BucketOf(value)];
    ++count_;
    max_ = std::max(max_, value);
  }

  uint64_t count() const { return count_; }
  uint64_t max() const { return max_; }

  // The least value that at least this fraction of the samples do not exceed; 0 if there are none.
  uint64_t Percentile(double fraction) const;

  // Ascending, from the least value to the greatest, and closest together in the tail.
  std::vector<Point> Distribution() const;

 private:
  std::vector<Point> AllPoints() const;

  std::vector<uint64_t> counts_ = std::vector<uint64_t>(BucketOf(UINT64_MAX) + 1);
  uint64_t count_ = 0;
  uint64_t max_ = 0;
};

}  // namespace fauxnic
