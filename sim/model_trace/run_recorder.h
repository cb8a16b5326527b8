#pragma once

#include <cstdint>
#include <map>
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

  Time now() const { return simulation_.now(); }
  void Write(uint32_t process, trace::Body line);
  // For what the program of a queue pair has decided on, and will do at `time`.
  void WriteAt(Time time, QpId qp, trace::Body line);

  // Those lines and the model's events are written for a queue pair only between these two.
  void Follow(QpId qp, uint32_t process, trace::Handle handle);
  void Forget(QpId qp);

 private:
  struct Followed {
    uint32_t process = 0;
    trace::Handle handle = trace::kNoHandle;
  };

  struct Planned {
    uint32_t qp = 0;  // Its serial number.
    trace::Body line;
  };

  void WriteDue();
  void WriteEvent(QpId qp, trace::ModelEvent event);

  Simulation& simulation_;
  trace::Sink& sink_;
  TraceNumbers& numbers_;
  std::unordered_map<uint32_t, Followed> followed_;  // By serial number.
  std::multimap<Time, Planned> planned_;
  Timer next_due_;
  ModelEventRecorder model_events_;
};

}  // namespace fauxnic
