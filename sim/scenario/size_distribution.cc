#include "sim/scenario/size_distribution.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "core/text_file.h"
#include "sim/scenario/workload.h"

namespace fauxnic {

absl::StatusOr<SizeDistribution> SizeDistribution::Parse(std::string_view text,
                                                         const std::string& name) {
  LineReader lines(text, name);
  std::vector<Point> points;
  std::string last_origin = lines.origin();
  while (lines.Next()) {
    if (lines.words().size() != 2) {
      return lines.Error("a line is two numbers with a space between: bytes cumulative_percent");
    }
    Point point;
    FAUXNIC_ASSIGN_OR_RETURN(point.bytes, lines.Number(0, "the size", kLargestTransfer));
    FAUXNIC_ASSIGN_OR_RETURN(point.percent, lines.Number(1, "the percentage", 100));
    // Whatever share the first line has is of exactly its size.
    if (points.empty()) points.push_back({.bytes = point.bytes});
    if (point.bytes < points.back().bytes) return lines.Error("the sizes must not fall");
    if (point.percent < points.back().percent) {
      return lines.Error("the percentages are cumulative, so they must not fall");
    }
    points.push_back(point);
    last_origin = lines.origin();
  }
  const auto refuse = [&](const std::string& why) {
    return absl::InvalidArgumentError(absl::StrCat(last_origin, ": ", why));
  };
  if (points.empty()) return refuse("there are no sizes; a line is: bytes cumulative_percent");
  if (const double last = points.back().percent; last != 100) {
    return refuse(absl::StrCat("the last percentage must be 100, not ", last,
                               last == 1 ? "; if these are fractions, multiply them by 100" : ""));
  }
  SizeDistribution sizes(std::move(points));
  if (sizes.mean() < 1) return refuse("the mean size is less than a byte");
  return sizes;
}

SizeDistribution SizeDistribution::HeavyTailed() {
  return SizeDistribution({{64, 0},
                           {1 << 10, 30},
                           {4 << 10, 50},
                           {16 << 10, 70},
                           {64 << 10, 85},
                           {256 << 10, 94},
                           {1 << 20, 98},
                           {4 << 20, 99.5},
                           {16 << 20, 100}});
}

double SizeDistribution::mean() const {
  double sum = 0;
  for (size_t i = 1; i < points_.size(); ++i) {
    const Point& low = points_[i - 1];
    const Point& high = points_[i];
    sum += (high.percent - low.percent) * (low.bytes + high.bytes) / 2;
  }
  return sum / 100;
}

uint64_t SizeDistribution::Quantile(double fraction) const {
  const double percent = fraction * 100;
  const auto high = std::ranges::upper_bound(points_, percent, {}, &Point::percent);
  const auto low = high - 1;
  const double part = (percent - low->percent) / (high->percent - low->percent);
  return std::max(1LL, std::llround(low->bytes + (part * (high->bytes - low->bytes))));
}

}  // namespace fauxnic
