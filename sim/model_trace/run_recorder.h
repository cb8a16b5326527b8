#pragma once

#include <cstdint>
#include <unordered_map>

#include "core/simulation.h"
#include "sim/model_trace/model_event_recorder.h"
#include "sim/model_trace/trace_numbers.h"
#include "traces/writer.h"

namespace fauxnic {

// What the recorders of one run's programs share. Its arguments must outlive it.
class RunRecorder {
 public:
  RunRecorder(Simulation& simulation, trace::Sink& sink, bool model_events, TraceNumbers& numbers);
  ~RunRecorder();
  RunRecorder(const RunRecorder&) = delete;
  RunRecorder& operator=(const RunRecorder&) = delete;

  trace::Handle NewHandle() { return ++numbers_.last_handle; }
  uint32_t NewProcess() { return numbers_.processes++; }

  // The line gets the model's time.
  void Write(uint32_t process, trace::Body line);

  // The model's events are written for a queue pair between these two.
  void Follow(QpId qp, uint32_t process, trace::Handle handle);
  void Forget(QpId qp) { followed_.erase(qp.serial); }

 private:
  struct Followed {
    uint32_t process = 0;
    trace::Handle handle = trace::kNoHandle;
  };

  void WriteEvent(QpId qp, trace::ModelEvent event);

  Simulation& simulation_;
  trace::Sink& sink_;
  TraceNumbers& numbers_;
  std::unordered_map<uint32_t, Followed> followed_;  // By serial number.
  ModelEventRecorder model_events_;
};

}  // namespace fauxnic
