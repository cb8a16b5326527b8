#include "sim/model_trace/run_recorder.h"

#include <utility>
#include <vector>

namespace fauxnic {

RunRecorder::RunRecorder(Simulation& simulation, trace::Sink& sink, bool model_events,
                         TraceNumbers& numbers)
    : simulation_(simulation),
      sink_(sink),
      numbers_(numbers),
      model_events_([this](QpId qp, Time /*now*/, const trace::ModelEvent& event) {
        WriteEvent(qp, event);
      }) {
  if (model_events) simulation.observers.push_back(&model_events_);
}

RunRecorder::~RunRecorder() { std::erase(simulation_.observers, &model_events_); }

void RunRecorder::Write(uint32_t process, trace::Body line) {
  sink_.Write({.time = simulation_.now(), .process = process, .body = std::move(line)});
}

void RunRecorder::Follow(QpId qp, uint32_t process, trace::Handle handle) {
  followed_[qp.serial] = {process, handle};
}

void RunRecorder::WriteEvent(QpId qp, trace::ModelEvent event) {
  const auto found = followed_.find(qp.serial);
  if (found == followed_.end()) return;
  event.qp = found->second.handle;
  Write(found->second.process, event);
}

}  // namespace fauxnic
