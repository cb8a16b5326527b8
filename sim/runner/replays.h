#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <string>

#include "sim/fabric/fabric.h"
#include "sim/replay/model_replay.h"
#include "sim/report/report.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

// Runs a scenario's traces on a fabric.
class Replays {
 public:
  Replays(const Scenario& scenario, Fabric& fabric);

  void RecordTo(trace::Sink& sink, bool model_events, TraceNumbers& numbers);

  bool all_ended() const;
  double FractionDone() const;

  // Visits each queue pair that they have made, with its name in the scenario.
  void ForEachFlow(
      const std::function<void(std::string, const replay::ModelReplay::Flow&)>& visit) const;

  // Destroys their objects, and adds their flows and divergences.
  void Finish(Report& report);

 private:
  const Scenario& scenario_;
  std::deque<replay::ModelReplay> replays_;
};

}  // namespace fauxnic
