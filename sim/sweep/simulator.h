#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"
#include "sim/report/output_file.h"

namespace fauxnic {

// What a sweep needs of `fauxnic sim`. The assignments override all the rest of its input.
class Simulator {
 public:
  struct Inputs {
    uint64_t seed = 0;
    std::vector<std::string> files;
    std::vector<std::string> warnings;
  };

  virtual ~Simulator() = default;

  // The command that gives the same result.
  virtual std::vector<std::string> CommandFor(const std::vector<Assignment>& assignments) const = 0;
  // Checks the input, and simulates nothing.
  virtual absl::StatusOr<Inputs> Inspect(const std::vector<Assignment>& assignments) const = 0;
  // At most once in a process.
  virtual absl::Status Run(const std::vector<Assignment>& assignments,
                           const OutputFile& result) const = 0;
};

}  // namespace fauxnic
