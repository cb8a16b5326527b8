#pragma once

#include <optional>
#include <span>
#include <vector>

namespace fauxnic {

// A cumulative distribution, as a result gives it.
struct Distribution {
  struct Point {
    double value = 0;
    double fraction = 0;  // Of the samples, at or below the value.
  };

  // The first value that covers this fraction of the samples, if there are any.
  std::optional<double> Percentile(double fraction) const;

  double count = 0;
  std::vector<Point> points;  // Ascending.
};

// That of all their samples together, in a few hundred points.
Distribution Pool(std::span<const Distribution* const> parts);

}  // namespace fauxnic
