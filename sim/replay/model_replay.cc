#include "sim/replay/model_replay.h"

#include <utility>

#include "sim/model_trace/model_event_recorder.h"
#include "sim/replay/model_target.h"
#include "sim/replay/player.h"

namespace fauxnic::replay {
namespace {

// Writes a replay's lines to a trace that may have other writers.
class Rerecorder {
 public:
  Rerecorder(trace::Sink& sink, TraceNumbers& numbers, const Survey& survey)
      : sink_(sink), first_handle_(numbers.last_handle), first_process_(numbers.processes) {
    numbers.last_handle += survey.last_handle;
    numbers.processes += survey.last_process + 1;
  }

  void Write(trace::Record record, Time now) {
    if (IsSynthesised(record)) return;
    record.time = now;
    record.process += first_process_;
    ForEachHandle(record, [&](std::string_view /*key*/, trace::Handle& handle, trace::Kind /*kind*/,
                              trace::Role /*role*/) { handle += first_handle_; });
    if (auto* const completion = std::get_if<trace::Completion>(&record.body))
      completion->waited.reset();
    sink_.Write(record);
  }

 private:
  trace::Sink& sink_;
  trace::Handle first_handle_;
  uint32_t first_process_;
};

}  // namespace

struct ModelReplay::Parts {
  Simulation& simulation;
  const Survey& survey;
  ModelTarget target;
  Player player;
  std::optional<Rerecorder> rerecorder = {};
  std::unique_ptr<ModelEventRecorder> model_events;

  Parts(Fabric& fabric, const Survey& surveyed, const Options& options)
      : simulation(fabric.simulation()),
        survey(surveyed),
        target(fabric, survey, options),
        player(survey, options, simulation.events, target) {}
};

ModelReplay::ModelReplay(Fabric& fabric, const Survey& survey, const Options& options,
                         std::function<void()> on_end)
    : parts_(std::make_unique<Parts>(fabric, survey, options)) {
  parts_->player.on_end = std::move(on_end);
}

ModelReplay::~ModelReplay() {
  std::erase(parts_->simulation.observers, parts_->model_events.get());
}

void ModelReplay::RecordTo(trace::Sink& sink, bool model_events, TraceNumbers& numbers) {
  Rerecorder& out = parts_->rerecorder.emplace(sink, numbers, parts_->survey);
  parts_->player.on_step = [this, &out](const Step& step) {
    out.Write(step.record, parts_->simulation.now());
  };
  if (!model_events) return;
  const auto write = [this, &out](QpId qp, Time now, trace::ModelEvent line) {
    const NodePtr node = parts_->target.FindNode(qp);
    if (!node || ended()) return;
    const trace::Record& origin = node->object->origin;
    line.qp = node->object->id;
    out.Write({.process = origin.process, .thread = origin.thread, .body = line}, now);
  };
  parts_->model_events = std::make_unique<ModelEventRecorder>(write);
  parts_->simulation.observers.push_back(parts_->model_events.get());
}

bool ModelReplay::ended() const { return parts_->player.ended(); }

double ModelReplay::FractionDone() const { return parts_->player.FractionDone(); }

const std::optional<Divergence>& ModelReplay::divergence() const {
  return parts_->player.divergence();
}

const std::deque<ModelReplay::Flow>& ModelReplay::flows() const { return parts_->target.flows(); }

void ModelReplay::Abandon() { parts_->player.Abandon(); }

}  // namespace fauxnic::replay
