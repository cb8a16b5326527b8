#include "sim/lab/comparison.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>

namespace fauxnic {
namespace {

using Cell = ComparisonColumn::Cell;

struct Unit {
  const char* name;
  double size;
};

Unit LargestWithin(double typical, std::initializer_list<Unit> ascending) {
  Unit chosen = *ascending.begin();
  for (const Unit& unit : ascending) {
    if (unit.size <= typical) chosen = unit;
  }
  return chosen;
}

Unit UnitFor(Dimension dimension, double typical) {
  switch (dimension) {
    case Dimension::kCount:
    case Dimension::kRatio: break;
    case Dimension::kFraction: return {"%", 0.01};
    case Dimension::kGbps:
      return LargestWithin(typical, {{"kb/s", 1e-6}, {"Mb/s", 1e-3}, {"Gb/s", 1}});
    case Dimension::kNanoseconds:
      return LargestWithin(typical, {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}});
    case Dimension::kBytes:
      return LargestWithin(typical, {{"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}});
  }
  return {"", 1};
}

// The unit suits the smallest, so that no cell is lost in zeros after the point.
double SmallestButZero(const std::vector<Cell>& cells) {
  double smallest = 0;
  for (const Cell& cell : cells) {
    const double size = cell.estimate ? std::abs(cell.estimate->mean) : 0;
    if (size > 0 && (smallest == 0 || size < smallest)) smallest = size;
  }
  return smallest;
}

// For three significant digits, but a count that is whole stays so.
int DecimalsFor(double value, Dimension dimension) {
  const bool counts = dimension == Dimension::kCount || dimension == Dimension::kBytes;
  if (value == 0 || (counts && value == std::round(value))) return 0;
  return static_cast<int>(std::clamp(2 - std::floor(std::log10(std::abs(value))), 0.0, 4.0));
}

void Round(const Estimate& estimate, Dimension dimension, Unit unit, Cell& cell) {
  const double mean = estimate.mean / unit.size;
  const double margin = estimate.margin.value_or(0) / unit.size;
  const int decimals = DecimalsFor(mean, dimension);
  cell.mean = absl::StrFormat("%.*f", decimals, mean);
  // Never down to zero, which would claim too much.
  const double last_place = std::pow(10.0, -decimals);
  if (margin > 0) cell.margin = absl::StrFormat("%.*f", decimals, std::max(margin, last_place));
}

}  // namespace

bool ComparisonColumn::AllZero() const { return SmallestButZero(cells) == 0; }

std::vector<ComparisonColumn> Compare(std::span<const RunGroup> groups) {
  std::vector<ComparisonColumn> columns;
  for (const Metric& metric : kMetrics) {
    if (metric.name == nullptr) continue;
    std::vector<Cell> cells;
    for (const RunGroup& group : groups) {
      const std::optional<Estimate> estimate =
          group.Mean([&](const Figures& figures) { return figures.headline.*metric.figure; });
      cells.push_back({estimate, "-", "", estimate && estimate->samples < group.results.size()});
    }
    if (std::ranges::none_of(cells, [](const Cell& cell) { return cell.estimate.has_value(); })) {
      continue;
    }
    const Unit unit = UnitFor(metric.dimension, SmallestButZero(cells));
    for (Cell& cell : cells) {
      if (cell.estimate) Round(*cell.estimate, metric.dimension, unit, cell);
    }
    columns.push_back({&metric, unit.name, std::move(cells)});
  }
  return columns;
}

}  // namespace fauxnic
