#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/schema.h"
#include "nic_model/pacing/pacer.h"
#include "sim/report/statistics.h"
#include "sim/report/timeline.h"

// What a run has to say, for each of the formats that say it. docs/results.md defines the figures.
namespace fauxnic {

class Fabric;

enum class Outcome : uint8_t { kComplete, kInterrupted, kStuck, kDiverged };
inline constexpr auto kOutcomeNames =
    std::to_array<std::string_view>({"complete", "interrupted", "stuck", "diverged"});

enum class FlowStatus : uint8_t { kIdle, kComplete, kUnfinished, kFailed, kStuck };
inline constexpr auto kFlowStatusNames =
    std::to_array<std::string_view>({"idle", "complete", "unfinished", "failed", "stuck"});

struct FlowReport {
  // Over the part of the flow that follows the warm-up.
  double GbpsOf(const Volume& volume) const;
  // The first at either end.
  std::optional<std::string_view> ErrorName() const;
  std::optional<Time> LatencyAt(double fraction) const;
  std::optional<double> MeanDelayNs(size_t cause) const;
  std::optional<double> Slowdown() const;
  // The end whose pacer lets its data go.
  const FlowRecord& sender() const { return reads ? *peer : *record; }

  std::string name;
  HostId source = 0;
  std::optional<HostId> destination;
  FlowStatus status = FlowStatus::kIdle;
  std::optional<Time> start;
  std::optional<Time> completion_time;
  std::optional<Time> ideal_completion_time;
  Time measured_for{};
  bool reads = false;                         // Of a scenario's flow.
  const FlowRecord* record = nullptr;         // An empty one if it never started.
  const FlowRecord* peer = nullptr;           // Of a scenario's flow.
  const LatencyHistogram* one_way = nullptr;  // Of a ping-pong.
};

// Over the flows that were paced.
struct PacingExtremes {
  std::optional<double> rate_error;  // The furthest from 0, among those with a limit.
  std::optional<uint64_t> burst;
};
PacingExtremes ExtremesOf(const std::vector<FlowReport>& flows);

struct StuckPort {
  std::string name;
  uint8_t priority = 0;
  uint64_t bytes = 0;
};

struct FaultTally {
  bool missed() const { return fired == 0 && !optional; }

  std::string fault;
  uint64_t fired = 0;
  uint64_t occasions = 0;  // That its selectors matched.
  bool optional = false;
};

// A mistake that --check has found.
struct Finding {
  struct Stack {
    std::string title;
    std::vector<std::string> frames;
  };

  std::string_view kind;
  bool note = false;  // It doesn't fail the run.
  HostId host = 0;
  int pid = 0;
  std::string message;
  std::vector<Stack> stacks = {};
};

// Queue pairs give their counters when they are destroyed, so that comes first.
struct Report {
  std::vector<std::string> command;
  uint64_t seed = 0;
  Schema::Values settings;
  Outcome outcome = Outcome::kComplete;
  const Statistics& statistics;
  Pacer::Totals pacer = {};
  uint32_t most_contexts = 0;
  std::vector<FlowReport> flows = {};
  std::vector<StuckPort> stuck_ports = {};
  std::vector<FaultTally> faults = {};
  std::optional<std::vector<Finding>> findings = {};  // Of a run that was checked.
  // A scenario's run has these.
  std::optional<Timeline> timeline = {};
  std::optional<double> fairness = {};
  std::vector<std::string> divergences = {};  // The first of each trace.
};

// Of queue pairs, jetties and channels at once, on the NIC that had most.
uint32_t MostContextsOf(const Fabric& fabric);

FlowReport FlowOfQueuePair(const FlowRecord& record, std::string name);
// One for each queue pair, in the order of creation.
std::vector<FlowReport> FlowsOfQueuePairs(const Statistics& statistics);

std::array<std::pair<std::string_view, uint64_t>, 18> NamedCounters(const QpCounters& counters);

}  // namespace fauxnic
