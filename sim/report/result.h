#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sim/fabric/config.h"
#include "sim/report/statistics.h"

namespace fauxnic {

enum class Outcome : uint8_t { kComplete, kInterrupted };

// The text of a result file, which docs/results.md describes. Queue pairs give their counters when
// they are destroyed, so that comes first.
std::string FormatResult(const std::vector<std::string>& command, const Config& config,
                         Outcome outcome, const Statistics& statistics);

}  // namespace fauxnic
