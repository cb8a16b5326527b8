#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"
#include "sim/sweep/axis.h"
#include "sim/sweep/fingerprint.h"
#include "sim/sweep/simulator.h"

namespace fauxnic {

inline constexpr size_t kMaxPoints = 10'000;

// One run of a sweep.
struct Point {
  std::vector<std::string> values;  // One for each key.
  uint64_t seed = 0;
  std::vector<Assignment> assignments;  // Of both.
  // Fit for a file. It depends on nothing else, so a point keeps it as its sweep grows.
  std::string name;

  absl::Status validity;  // An invalid point has none of the following.
  std::vector<std::string> files;
  Fingerprint inputs;  // Those files, the command and the program.
};

struct Plan {
  std::vector<std::string> keys;
  std::vector<Point> points;          // The seed changes fastest, and then the last key.
  std::vector<std::string> warnings;  // Each once.
  std::string identity;               // The same for all that would do the same work.
};

// Refuses a mistyped key or value, and a sweep with no valid point.
absl::StatusOr<Plan> MakePlan(const std::vector<Axis>& axes, uint64_t seeds,
                              const Simulator& simulator);

// Whether its files are still as they were planned.
absl::Status CheckUnchanged(const Point& point);

}  // namespace fauxnic
