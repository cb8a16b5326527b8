#include "sim/report/histogram.h"

#include <cmath>

namespace fauxnic {
namespace {

const Histogram::Point& FirstToReach(const std::vector<Histogram::Point>& points, double fraction) {
  return *std::ranges::lower_bound(points, std::min(fraction, 1.0), {},
                                   &Histogram::Point::fraction);
}

}  // namespace

uint64_t CeilingOf(size_t bucket) {
  const size_t dropped = std::max<size_t>(bucket >> kBitsAfterFirst, 1) - 1;
  const uint64_t leading = bucket - (dropped << kBitsAfterFirst);
  return (leading << dropped) | ((uint64_t{1} << dropped) - 1);
}

std::vector<Histogram::Point> Histogram::AllPoints() const {
  std::vector<Point> points;
  uint64_t seen = 0;
  for (size_t bucket = 0; seen < count_; ++bucket) {
    if (counts_[bucket] == 0) continue;
    seen += counts_[bucket];
    points.push_back({std::min(CeilingOf(bucket), max_),
                      static_cast<double>(seen) / static_cast<double>(count_)});
  }
  return points;
}

uint64_t Histogram::Percentile(double fraction) const {
  return count_ > 0 ? FirstToReach(AllPoints(), fraction).value : 0;
}

// Each percentile up to the 90th, and then even steps in the logarithm of what is left.
std::vector<Histogram::Point> Histogram::Distribution() const {
  constexpr int kBodyPoints = 90;
  constexpr int kTailPoints = kMostPoints - kBodyPoints - 1;
  std::vector<Point> all = AllPoints();
  if (all.size() <= kMostPoints) return all;

  std::vector<Point> chosen;
  const auto choose = [&](double fraction) {
    const Point& point = FirstToReach(all, fraction);
    if (chosen.empty() || chosen.back().value < point.value) chosen.push_back(point);
  };
  for (int percent = 0; percent < kBodyPoints; ++percent) choose(percent / 100.0);
  const double decades = std::log10(static_cast<double>(count_));
  const int per_decade = static_cast<int>(kTailPoints / std::ceil(decades - 1));
  for (int step = 0; step < kTailPoints; ++step) {
    choose(1 - std::pow(0.1, 1 + (static_cast<double>(step) / per_decade)));
  }
  choose(1);
  return chosen;
}

}  // namespace fauxnic
