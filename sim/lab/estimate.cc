#include "sim/lab/estimate.h"

#include <cmath>
#include <numbers>

namespace fauxnic {
namespace {

constexpr double kConfidence = 0.95;

// The chance that |t| < sqrt(degrees) tan(angle). For whole degrees of freedom it is a finite
// series: Abramowitz and Stegun, 26.7.3 and 26.7.4.
double ChanceWithin(double angle, size_t degrees) {
  const bool odd = degrees % 2 == 1;
  const double cosine = std::cos(angle);
  double sum = 0;
  double term = odd ? cosine : 1;
  for (size_t power = degrees % 2; power + 2 <= degrees; power += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  return odd ? (angle + (std::sin(angle) * sum)) * 2 / std::numbers::pi : std::sin(angle) * sum;
}

double CriticalT(size_t degrees) {
  double low = 0;
  double high = std::numbers::pi / 2;
  while (high - low > 1e-13) {
    const double middle = (low + high) / 2;
    (ChanceWithin(middle, degrees) < kConfidence ? low : high) = middle;
  }
  return std::sqrt(static_cast<double>(degrees)) * std::tan(low);
}

}  // namespace

std::optional<Estimate> EstimateMean(std::span<const double> samples) {
  if (samples.empty()) return std::nullopt;
  // Welford's method, under which equal samples have no spread at all.
  double mean = 0;
  double squares = 0;
  double count = 0;
  for (const double sample : samples) {
    const double step = sample - mean;
    mean += step / ++count;
    squares += step * (sample - mean);
  }
  Estimate estimate = {.mean = mean, .margin = {}, .samples = samples.size()};
  if (count > 1) {
    estimate.margin = CriticalT(samples.size() - 1) * std::sqrt(squares / (count - 1) / count);
  }
  return estimate;
}

}  // namespace fauxnic
