#pragma once

#include <cstddef>
#include <optional>
#include <span>

namespace fauxnic {

// A mean over runs.
struct Estimate {
  double mean = 0;
  // Half the width of its 95% confidence interval, by Student's t. One sample has none.
  std::optional<double> margin;
  size_t samples = 0;
};

// Empty without samples.
std::optional<Estimate> EstimateMean(std::span<const double> samples);

}  // namespace fauxnic
