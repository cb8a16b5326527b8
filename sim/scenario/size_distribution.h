#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

namespace fauxnic {

// A cumulative distribution of flow sizes, linear between its points.
class SizeDistribution {
 public:
  // Each line is "bytes cumulative_percent". `name` is for messages.
  static absl::StatusOr<SizeDistribution> Parse(std::string_view text, const std::string& name);
  // Most flows are short, and most bytes are in the few long ones.
  static SizeDistribution HeavyTailed();

  double mean() const;
  // The size that a `fraction` of flows, from 0 up to but not 1, are below. It is at least a byte.
  uint64_t Quantile(double fraction) const;

 private:
  struct Point {
    double bytes = 0;
    double percent = 0;
  };

  explicit SizeDistribution(std::vector<Point> points) : points_(std::move(points)) {}

  std::vector<Point> points_;  // From 0 percent to 100.
};

}  // namespace fauxnic
