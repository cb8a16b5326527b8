#include "sim/runner/scenario_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/network/deadlock.h"
#include "sim/report/fairness.h"
#include "sim/runner/flow_program.h"
#include "sim/runner/ideal_times.h"

namespace fauxnic {
namespace {

// A step is this divided among the links, so that it takes milliseconds in a network of any size.
constexpr Time kStepOfOneLink = 1ms;
// Model time ends after 106 days, and this leaves room for the longest timeout.
constexpr Time kEndOfTime = 100 * 24 * 3600s;

}  // namespace

ScenarioRun::ScenarioRun(const Scenario& scenario)
    : scenario_(scenario),
      statistics_(scenario.warmup, scenario.duration.value_or(kNever)),
      fabric_(scenario.config),
      injector_(fabric_),
      traffic_(scenario, fabric_),
      replays_(scenario, fabric_),
      timeline_(statistics_, scenario.sample_interval) {
  fabric_.simulation().observers.push_back(&statistics_);
  for (const FlowSpec& spec : scenario.flows) {
    const std::optional<uint64_t> bytes = TotalBytesOf(spec);
    const int directions = spec.pattern == Pattern::kPingPong ? 2 : 1;
    bytes_to_deliver_ += bytes ? directions * static_cast<double>(*bytes) : INFINITY;
  }
}

SeriesWriter& ScenarioRun::WriteSeriesTo(const OutputFile& file) {
  return series_.emplace(file, scenario_, fabric_, traffic_, replays_, statistics_);
}

void ScenarioRun::RecordTo(trace::Sink& sink, bool model_events) {
  traffic_.RecordTo(sink, model_events, trace_numbers_);
  replays_.RecordTo(sink, model_events, trace_numbers_);
}

double ScenarioRun::FractionDone(Time now) const {
  const double by_time =
      scenario_.duration ? InNanoseconds(now) / InNanoseconds(*scenario_.duration) : 0;
  const auto delivered = static_cast<double>(statistics_.totals().bytes_delivered);
  const double by_flows =
      scenario_.flows.empty() ? 1 : delivered / std::max(bytes_to_deliver_, 1.0);
  return std::min(1.0, std::max(by_time, std::min(by_flows, replays_.FractionDone())));
}

// Nothing happens but by events, so flows that are left when those run out are stuck.
std::optional<Outcome> ScenarioRun::ReasonToEnd(Time next_event) {
  const Time now = fabric_.simulation().now();
  if (traffic_.all_ended() && replays_.all_ended()) return Outcome::kComplete;
  if (next_event == kNever) return Outcome::kStuck;
  if (scenario_.duration && now >= *scenario_.duration) return Outcome::kComplete;
  if (next_event >= kEndOfTime) return Outcome::kStuck;
  if (on_progress && !on_progress(FractionDone(now), now)) return Outcome::kInterrupted;
  return std::nullopt;
}

std::optional<Time> ScenarioRun::Step() {
  const EventQueue& events = fabric_.simulation().events;
  const Time next_event = events.next_time();
  const std::optional<Outcome> outcome = ReasonToEnd(next_event);
  if (series_) series_->Sample(events.now(), outcome.has_value());
  if (outcome) {
    outcome_ = *outcome;
    ended_at_ = outcome_ == Outcome::kStuck
                    ? scenario_.duration.value_or(statistics_.last_arrival())
                    : events.now();
    return std::nullopt;
  }
  if (events.now() == timeline_.next_sample()) timeline_.Advance(LongestQueue());
  Time horizon = next_event + (kStepOfOneLink / std::ssize(scenario_.config.topology.cables));
  if (series_) horizon = std::min(horizon, series_->NextSample(next_event));
  return std::min({horizon, timeline_.next_sample(), scenario_.duration.value_or(kNever)});
}

uint64_t ScenarioRun::LongestQueue() const {
  uint64_t longest = 0;
  for (const SwitchPort& port : fabric_.network().switch_ports()) {
    longest = std::max(longest, port.BytesQueued());
  }
  return longest;
}

void ScenarioRun::AddTimeline(Report& report) {
  // When a run is seen to be stuck depends on the size of its steps, but in which interval doesn't.
  const Time end = outcome_ == Outcome::kStuck
                       ? scenario_.duration.value_or(timeline_.next_sample())
                       : ended_at_;
  timeline_.Finish(end, LongestQueue());
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(traffic_.flows().size());
  for (const Traffic::FlowState& state : traffic_.flows()) {
    lifetimes.push_back({state.source_serial, state.started_at, state.ended_at});
  }
  replays_.ForEachFlow([&](const std::string& /*name*/, const replay::ModelReplay::Flow& flow) {
    const FlowRecord& record = statistics_.flow(flow.qp.serial);
    const bool moved = record.succeeded > 0;
    lifetimes.push_back(
        {flow.qp.serial, moved ? record.first_post : kNever, moved ? record.last_success : kNever});
  });
  const Fairness fairness(timeline_.samples(), lifetimes);
  report.timeline = timeline_.Draw(lifetimes);
  report.timeline->fairness = fairness.OfEachSample();
  report.fairness = fairness.After(scenario_.warmup);
}

FlowReport ScenarioRun::ReportOn(size_t index, const std::set<uint32_t>& deadlocked_qps) const {
  static const FlowRecord never_started;
  const FlowSpec& spec = scenario_.flows[index];
  const Traffic::FlowState& state = traffic_.flows()[index];
  FlowReport flow;
  flow.name = spec.name;
  flow.source = spec.source;
  flow.destination = spec.destination;
  flow.record = flow.peer = &never_started;
  flow.reads = spec.operation == Operation::kRead;
  flow.one_way = state.one_way.get();
  flow.status = outcome_ == Outcome::kStuck ? FlowStatus::kStuck : FlowStatus::kIdle;
  if (!state.started()) return flow;

  flow.record = &statistics_.flow(state.source_serial);
  flow.peer = &statistics_.flow(state.destination_serial);
  flow.start = state.started_at;
  Time end = std::min(state.ended_at, ended_at_);
  if (state.failed) {
    flow.status = FlowStatus::kFailed;
  } else if (state.ended()) {
    end = flow.record->last_success;
    flow.status = FlowStatus::kComplete;
    flow.completion_time = end - state.started_at;
  } else if (outcome_ == Outcome::kStuck || deadlocked_qps.contains(state.source_serial) ||
             deadlocked_qps.contains(state.destination_serial)) {
    flow.status = FlowStatus::kStuck;
  } else {
    const bool moved = flow.record->delivered.total + flow.record->succeeded > 0;
    const bool ran_its_time = !spec.count && outcome_ == Outcome::kComplete && moved;
    flow.status = ran_its_time ? FlowStatus::kComplete : FlowStatus::kUnfinished;
  }
  flow.measured_for = end - std::max(state.started_at, scenario_.warmup);
  return flow;
}

Report ScenarioRun::Finish(std::vector<std::string> command) {
  Report report = {.command = std::move(command),
                   .seed = scenario_.config.seed,
                   .settings = EffectiveSettings(scenario_.config),
                   .outcome = outcome_,
                   .statistics = statistics_,
                   .pacer = fabric_.PacerTotals(),
                   .most_contexts = MostContextsOf(fabric_),
                   .faults = injector_.Tallies()};
  report.settings.insert(report.settings.end(), scenario_.settings.begin(),
                         scenario_.settings.end());
  std::set<uint32_t> deadlocked_qps;
  for (const BlockedQueue& queue : FindDeadlock(fabric_.network())) {
    deadlocked_qps.insert(queue.senders.begin(), queue.senders.end());
    report.stuck_ports.push_back(
        {scenario_.config.topology.NameOfLink(queue.link), queue.priority, queue.bytes});
  }
  traffic_.Abandon();

  report.flows.reserve(scenario_.flows.size());
  bool troubled = !report.stuck_ports.empty();
  for (size_t index = 0; index < scenario_.flows.size(); ++index) {
    report.flows.push_back(ReportOn(index, deadlocked_qps));
    troubled = troubled || report.flows.back().status == FlowStatus::kFailed;
  }
  if (troubled && outcome_ == Outcome::kComplete) report.outcome = Outcome::kStuck;
  AddIdealTimes(scenario_, report.flows);
  replays_.Finish(report);
  AddTimeline(report);
  return report;
}

}  // namespace fauxnic
