#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/lab/metrics.h"
#include "sim/lab/study.h"

namespace fauxnic {

// One metric of every group, rounded for people and in one unit.
struct ComparisonColumn {
  struct Cell {
    std::optional<Estimate> estimate;
    std::string mean;      // "-" without an estimate.
    std::string margin;    // Empty if there is none, or all runs agree.
    bool partial = false;  // Some of the group's runs lack the figure.
  };

  bool AllZero() const;

  const Metric* metric = nullptr;
  std::string unit;
  std::vector<Cell> cells;
};

// Leaves out the metrics that no group has.
std::vector<ComparisonColumn> Compare(std::span<const RunGroup> groups);

}  // namespace fauxnic
