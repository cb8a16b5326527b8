#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/observer.h"
#include "sim/fabric/fabric.h"
#include "sim/model_trace/trace_numbers.h"
#include "sim/replay/options.h"
#include "traces/writer.h"

namespace fauxnic::replay {

// One trace on a fabric, which like the rest of its arguments must outlive it.
class ModelReplay {
 public:
  // A queue pair of the trace's.
  struct Flow {
    std::string name;
    QpId qp;
    bool destroyed = false;
  };

  // `on_end` is called from an event.
  ModelReplay(Fabric& fabric, const Survey& survey, const Options& options,
              std::function<void()> on_end);
  ~ModelReplay();

  // Writes the lines again as they are performed, with their new times. It comes before any event.
  void RecordTo(trace::Sink& sink, bool model_events, TraceNumbers& numbers);

  bool ended() const;
  double FractionDone() const;
  const std::optional<Divergence>& divergence() const;
  const std::deque<Flow>& flows() const;

  // Destroys the objects that are left.
  void Abandon();

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace fauxnic::replay
