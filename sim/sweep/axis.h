#pragma once

#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace fauxnic {

// A key, and the values that a sweep gives it.
struct Axis {
  std::string key;
  std::vector<std::string> values;
};

// Reads each KEY=A,B,C of --vary. A value in double quotes may hold commas. `settings` are those of
// --set, which may not give the same key.
absl::StatusOr<std::vector<Axis>> ParseAxes(std::span<const std::string> texts,
                                            std::span<const std::string> settings);

}  // namespace fauxnic
