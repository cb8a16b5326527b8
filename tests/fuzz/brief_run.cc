#include "tests/fuzz/brief_run.h"

#include <algorithm>

#include "sim/faults/explainer.h"
#include "sim/report/summary.h"
#include "sim/runner/scenario_run.h"

namespace fauxnic::fuzz {

Budget::Budget(Simulation& simulation) : simulation_(simulation) {
  simulation.observers.push_back(this);
}

Budget::~Budget() { std::erase(simulation_.observers, static_cast<Observer*>(this)); }

void Budget::Spend() {
  if (--left_ <= 0) simulation_.events.Halt();
}

// In steps, since a timer that sends nothing could fire a billion times in one.
void Budget::RunFor(Time span) {
  EventQueue& events = simulation_.events;
  for (const Time end = events.now() + span; events.now() < end && !spent(); Spend()) {
    events.RunUntil(std::min(end, std::min(events.next_time(), end) + 10us));
  }
}

void Budget::On(Time /*now*/, const event::SendCompleted& event) {
  saw_failure_ = saw_failure_ || event.status != WorkStatus::kSuccess;
  Spend();
}

Fate RunBriefly(const Scenario& scenario) {
  const Topology& topology = scenario.config.topology;
  for (const FlowSpec& flow : scenario.flows) {
    Check(std::max(flow.source, flow.destination) < topology.hosts, "a flow's host is missing");
    for (const auto& trigger : {flow.waits_for, flow.on_sent, flow.on_received}) {
      Check(!trigger || *trigger < scenario.triggers.size(), "a flow's trigger is missing");
    }
  }
  if (topology.cables.size() > 200 || scenario.flows.size() > 200) return Fate::kLeftAlone;

  ScenarioRun run(scenario);
  EventQueue& events = run.fabric().simulation().events;
  {
    Budget budget(run.fabric().simulation());
    const Explainer explainer(run.fabric(), [](const std::string& explanation) {
      Check(!explanation.empty(), "an explanation is empty");
    });
    run.on_progress = [&](double done, Time /*now*/) {
      Check(done >= 0 && done <= 1, "the progress is not a fraction");
      budget.Spend();
      return !budget.spent();
    };
    while (const std::optional<Time> horizon = run.Step()) {
      Check(*horizon >= events.now(), "a step leads back in time");
      events.RunUntil(std::min(*horizon, events.next_time() + 10us));
    }
  }
  const Report report = run.Finish({});
  Check(!Summarise(report).empty(), "the summary is empty");
  const bool went_well = report.outcome == Outcome::kComplete ||
                         (report.outcome == Outcome::kInterrupted && report.divergences.empty());
  Check(went_well || !ListTroubles(report).empty(), "a bad outcome has no explanation");
  return went_well ? Fate::kTaken : Fate::kRefused;
}

}  // namespace fauxnic::fuzz
