#include "sim/lab/distribution.h"

#include <algorithm>
#include <map>

namespace fauxnic {
namespace {

constexpr double kRounding = 1e-12;

// Steps of half a percent, which shrink towards the tail.
bool IsAStepBeyond(double fraction, double last_kept) {
  return fraction - last_kept >= std::min(0.005, (1 - last_kept) / 10);
}

}  // namespace

std::optional<double> Distribution::Percentile(double fraction) const {
  if (points.empty()) return std::nullopt;
  const auto point = std::ranges::lower_bound(points, fraction - kRounding, {}, &Point::fraction);
  return point != points.end() ? point->value : points.back().value;
}

Distribution Pool(std::span<const Distribution* const> parts) {
  if (parts.size() == 1) return *parts.front();
  Distribution pooled;
  std::map<double, double> samples_at;
  for (const Distribution* part : parts) {
    pooled.count += part->count;
    double below = 0;
    for (const auto& [value, fraction] : part->points) {
      samples_at[value] += (fraction - below) * part->count;
      below = fraction;
    }
  }
  if (pooled.count <= 0 || samples_at.empty()) return {};

  double samples = 0;
  for (const auto& [value, here] : samples_at) {
    samples += here;
    const double fraction = samples / pooled.count;
    if (value == samples_at.rbegin()->first) {
      pooled.points.push_back({value, 1});
    } else if (pooled.points.empty() || IsAStepBeyond(fraction, pooled.points.back().fraction)) {
      pooled.points.push_back({value, fraction});
    }
  }
  return pooled;
}

}  // namespace fauxnic
