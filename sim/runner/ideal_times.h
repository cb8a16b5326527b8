#pragma once

#include <span>

#include "sim/report/report.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

// Gives each of a scenario's flows that finished the time that it would take alone.
//
// No formula would follow every profile's PCIe, pipelines and caches, so the model itself is asked:
// a flow like it runs between two hosts, on a copy of its path, with the default pacing. Flows
// share these trials, and long ones are extrapolated from short ones.
void AddIdealTimes(const Scenario& scenario, std::span<FlowReport> flows);

}  // namespace fauxnic
