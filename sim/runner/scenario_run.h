#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sim/fabric/fabric.h"
#include "sim/fabric/systemc_host.h"
#include "sim/faults/injector.h"
#include "sim/report/report.h"
#include "sim/report/statistics.h"
#include "sim/report/timeline_recorder.h"
#include "sim/runner/replays.h"
#include "sim/runner/series_writer.h"
#include "sim/runner/traffic.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

// One run of a scenario, which must outlive it. Whoever hosts it calls Step until that ends it.
class ScenarioRun final : public Stimulus {
 public:
  explicit ScenarioRun(const Scenario& scenario);

  // These come before the first step.
  Fabric& fabric() { return fabric_; }
  SeriesWriter& WriteSeriesTo(const OutputFile& file);
  void RecordTo(trace::Sink& sink, bool model_events);

  // Called at each step, with how much is done, from 0 to 1. False interrupts the run.
  std::function<bool(double done, Time now)> on_progress;

  std::optional<Time> Step() override;

  // After the last step. The report refers to this run.
  Report Finish(std::vector<std::string> command);

 private:
  std::optional<Outcome> ReasonToEnd(Time next_event);
  double FractionDone(Time now) const;
  FlowReport ReportOn(size_t index, const std::set<uint32_t>& deadlocked_qps) const;
  uint64_t LongestQueue() const;
  void AddTimeline(Report& report);

  const Scenario& scenario_;
  Statistics statistics_;
  Fabric fabric_;
  Injector injector_;
  TraceNumbers trace_numbers_;
  Traffic traffic_;
  Replays replays_;
  TimelineRecorder timeline_;
  std::optional<SeriesWriter> series_;
  double bytes_to_deliver_ = 0;
  Outcome outcome_ = Outcome::kComplete;
  Time ended_at_{};
};

}  // namespace fauxnic
