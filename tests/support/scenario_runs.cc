#include "tests/support/scenario_runs.h"

#include <algorithm>
#include <numeric>

namespace fauxnic {

Report ScenarioRuns::Run(const std::string& text, const Settings& settings) {
  const Scenario& scenario =
      *scenarios_.emplace_back(std::make_unique<Scenario>(Load(text, settings)));
  ScenarioRun& run = *runs_.emplace_back(std::make_unique<ScenarioRun>(scenario));
  while (const std::optional<Time> horizon = run.Step()) {
    run.fabric().simulation().events.RunUntil(*horizon);
  }
  return run.Finish({});
}

std::string ScenarioRuns::FlowOf(HostId source, HostId destination, const std::string& keys) {
  std::string text = "[[flow]],src=" + std::to_string(source) +
                     ",dst=" + std::to_string(destination) + "," + keys + ",";
  std::ranges::replace(text, ',', '\n');
  return text;
}

double ScenarioRuns::SteadyGbps(const std::string& keys, Settings settings) {
  settings.insert(settings.begin(), {"duration=300us", "warmup=100us"});
  double total = 0;
  for (const FlowReport& flow : Run(FlowOf(0, 1, keys), settings).flows) total += GoodputOf(flow);
  return total;
}

Time ScenarioRuns::Latency(const std::string& keys, const Settings& settings) {
  const FlowReport flow = Run(FlowOf(0, 1, keys), settings).flows.at(0);
  return (flow.one_way != nullptr ? *flow.one_way : flow.record->latency).Percentile(0.5);
}

double GoodputOf(const FlowReport& flow) { return flow.GbpsOf(flow.record->delivered); }

double ShareOf(Delay cause, const FlowReport& flow) {
  const LatencyLedger::Totals& totals = flow.record->ledger.totals();
  return totals[static_cast<size_t>(cause)] / std::accumulate(totals.begin(), totals.end(), 0.0);
}

uint64_t DropsFor(DropReason reason, const Report& report) {
  return report.statistics.totals().drops_by_reason[static_cast<size_t>(reason)];
}

}  // namespace fauxnic
