#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/units.h"

namespace fauxnic {

// A run over time, with an entry in each array for each interval. The last may be short.
struct Timeline {
  Time interval{};
  Time end{};
  std::vector<double> goodput_gbps;
  std::vector<uint64_t> longest_queue_bytes;
  std::vector<double> paused_links;
  std::vector<std::optional<double>> fairness;
  std::vector<std::vector<double>> goodput_gbps_by_flow;  // Empty if the flows are many.
};

}  // namespace fauxnic
