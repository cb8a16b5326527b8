#include "sim/runner/replays.h"

#include <algorithm>
#include <utility>

namespace fauxnic {

Replays::Replays(const Scenario& scenario, Fabric& fabric) : scenario_(scenario) {
  for (const TraceSpec& trace : scenario.traces) {
    replays_.emplace_back(fabric, *trace.survey, trace.options,
                          [&events = fabric.simulation().events] { events.Halt(); });
  }
}

void Replays::RecordTo(trace::Sink& sink, bool model_events, TraceNumbers& numbers) {
  for (replay::ModelReplay& replay : replays_) replay.RecordTo(sink, model_events, numbers);
}

bool Replays::all_ended() const {
  return std::ranges::all_of(replays_, &replay::ModelReplay::ended);
}

double Replays::FractionDone() const {
  double least = 1;
  for (const replay::ModelReplay& replay : replays_) least = std::min(least, replay.FractionDone());
  return least;
}

void Replays::ForEachFlow(
    const std::function<void(std::string, const replay::ModelReplay::Flow&)>& visit) const {
  for (size_t i = 0; i < replays_.size(); ++i) {
    for (const auto& flow : replays_[i].flows())
      visit(scenario_.traces[i].prefix + flow.name, flow);
  }
}

void Replays::Finish(Report& report) {
  for (replay::ModelReplay& replay : replays_) {
    replay.Abandon();
    if (const auto& found = replay.divergence()) report.divergences.push_back(found->description);
  }
  if (!report.divergences.empty()) report.outcome = Outcome::kDiverged;
  ForEachFlow([&](std::string name, const replay::ModelReplay::Flow& flow) {
    const FlowRecord& record = report.statistics.flow(flow.qp.serial);
    FlowReport& added = report.flows.emplace_back(FlowOfQueuePair(record, std::move(name)));
    added.measured_for = record.last_success - std::max(record.first_post, scenario_.warmup);
  });
}

}  // namespace fauxnic
