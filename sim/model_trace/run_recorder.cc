#include "sim/model_trace/run_recorder.h"

#include <utility>
#include <vector>

namespace fauxnic {

RunRecorder::RunRecorder(Simulation& simulation, trace::Sink& sink, bool model_events,
                         TraceNumbers& numbers)
    : simulation_(simulation),
      sink_(sink),
      numbers_(numbers),
      next_due_(simulation.events, [this] { WriteDue(); }),
      model_events_([this](QpId qp, Time /*now*/, const trace::ModelEvent& event) {
        WriteEvent(qp, event);
      }) {
  if (model_events) simulation.observers.push_back(&model_events_);
}

RunRecorder::~RunRecorder() { std::erase(simulation_.observers, &model_events_); }

void RunRecorder::Write(uint32_t process, trace::Body line) {
  WriteDue();
  sink_.Write({.time = now(), .process = process, .body = std::move(line)});
}

void RunRecorder::WriteAt(Time time, QpId qp, trace::Body line) {
  planned_.emplace(time, Planned{qp.serial, std::move(line)});
  WriteDue();
}

void RunRecorder::WriteDue() {
  for (; !planned_.empty(); planned_.erase(planned_.begin())) {
    auto& [time, planned] = *planned_.begin();
    if (time > now()) return next_due_.SetNoLaterThan(time);
    const auto found = followed_.find(planned.qp);
    if (found == followed_.end()) continue;
    sink_.Write({.time = time, .process = found->second.process, .body = std::move(planned.line)});
  }
}

void RunRecorder::Follow(QpId qp, uint32_t process, trace::Handle handle) {
  followed_[qp.serial] = {process, handle};
}

void RunRecorder::Forget(QpId qp) {
  WriteDue();
  followed_.erase(qp.serial);
}

void RunRecorder::WriteEvent(QpId qp, trace::ModelEvent event) {
  const auto found = followed_.find(qp.serial);
  if (found == followed_.end()) return;
  event.qp = found->second.handle;
  Write(found->second.process, event);
}

}  // namespace fauxnic
