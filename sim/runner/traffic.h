#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/delay_line.h"
#include "nic_model/resources.h"
#include "sim/fabric/fabric.h"
#include "sim/report/latency_histogram.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

class JettyProcess;
class RunRecorder;
struct TraceNumbers;
namespace trace {
class Sink;
}  // namespace trace

// Runs a scenario's flows on a fabric. A flow has its queue pairs only from its start to its end.
// A process has its jetty from its first flow on.
class Traffic {
 public:
  struct FlowState {
    bool started() const { return started_at != kNever; }
    bool ended() const { return ended_at != kNever; }

    Time started_at = kNever;
    Time ended_at = kNever;
    bool failed = false;
    uint32_t source_serial = 0;  // Of its queue pairs, or its tributaries.
    uint32_t destination_serial = 0;
    std::unique_ptr<LatencyHistogram> one_way;  // Half of each round of a ping-pong.
  };

  Traffic(const Scenario& scenario, Fabric& fabric);
  ~Traffic();

  // Writes each end of an RC flow as a process, and each jetty's. It must come before the run, and
  // its arguments must last until Abandon.
  void RecordTo(trace::Sink& sink, bool model_events, TraceNumbers& numbers);

  bool all_ended() const { return ended_ == flows_.size(); }
  const std::vector<FlowState>& flows() const { return flows_; }
  // Indexes of flows.
  const std::vector<uint32_t>& in_starting_order() const { return started_; }

  // Destroys the queues that are left. Flows that are still running stay unended.
  void Abandon();

 private:
  class Running;
  class OnQueuePairs;
  class OnJetties;
  struct Process;

  struct TriggerState {
    std::vector<uint32_t> waiting;
    uint32_t activations = 0;
  };

  struct Activation {
    TriggerId trigger = 0;
    std::optional<uint32_t> process = {};  // Whose doing it is, in the trace.
  };

  void StartDue();
  void Start(uint32_t flow, std::optional<uint32_t> parent);
  void End(uint32_t flow);
  void Activate(const Activation& activation);
  Process& ProcessAt(const FlowSpec& spec, bool at_source);
  JettyProcess& JettyAt(const FlowSpec& spec, bool at_source);
  Server* SharedCore(const FlowSpec& spec, HostId host);
  std::shared_ptr<Group> GroupAt(HostId host, std::optional<GroupId> group);

  const Scenario& scenario_;
  Fabric& fabric_;
  std::vector<FlowState> flows_;
  std::vector<uint32_t> timed_;  // Those that wait only for their time, the next one last.
  std::vector<TriggerState> triggers_;
  std::vector<uint32_t> started_;
  size_t ended_ = 0;
  std::unordered_map<uint64_t, Server> shared_cores_;
  std::unordered_map<uint64_t, std::shared_ptr<Group>> groups_;
  Timer next_start_;
  DelayLine<Activation> activations_;
  DelayLine<uint32_t> endings_;
  std::unique_ptr<RunRecorder> recorder_;
  std::map<std::pair<HostId, uint16_t>, std::unique_ptr<Process>> processes_;
  std::vector<std::unique_ptr<Running>> running_;
};

}  // namespace fauxnic
