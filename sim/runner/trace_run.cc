#include "sim/runner/trace_run.h"

#include <utility>

#include "core/status_macros.h"
#include "sim/faults/injector.h"
#include "sim/replay/model_replay.h"
#include "sim/replay/survey.h"
#include "sim/scenario/traces.h"

namespace fauxnic {

absl::StatusOr<std::optional<std::string>> ReplayQuietly(std::shared_ptr<const trace::File> file,
                                                         const QuietReplay& options) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto survey, replay::Survey::Of(std::move(file)));
  const replay::Errors errors =
      options.injects_errors ? replay::Errors::kInject : replay::Errors::kNatural;
  FAUXNIC_ASSIGN_OR_RETURN(
      const Scenario scenario,
      ScenarioOfTrace(survey, {.errors = errors}, options.before, options.after, options.plugins));
  Fabric fabric(scenario.config);
  Injector injector(fabric);
  EventQueue& events = fabric.simulation().events;
  if (options.attach) options.attach(fabric.simulation());
  TraceNumbers numbers;
  replay::ModelReplay replay(fabric, *survey, scenario.traces.front().options,
                             [&] { events.Halt(); });
  if (options.record != nullptr) replay.RecordTo(*options.record, true, numbers);
  while (!replay.ended()) events.RunUntil(events.next_time() + 1s);
  if (const auto& divergence = replay.divergence()) return divergence->description;
  return std::nullopt;
}

}  // namespace fauxnic
