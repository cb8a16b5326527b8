#include "sim/runner/traffic.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/random.h"
#include "sim/model_trace/run_recorder.h"
#include "sim/runner/jetty_program.h"
#include "sim/runner/rc_program.h"

namespace fauxnic {
namespace {

ConnectionSettings SettingsFor(const Scenario& scenario, const FlowSpec& spec, uint64_t entropy) {
  constexpr uint32_t kFlowLabels = (1 << 20) - 1;
  const Profile& profile = scenario.config.nic;
  const auto read_depth = static_cast<uint8_t>(profile.limits.max_rd_atom);
  ConnectionSettings settings;
  settings.route.flow_label = 1 + (entropy % kFlowLabels);
  settings.route.traffic_class = static_cast<uint8_t>(spec.priority << 5);
  settings.route.hop_limit = 64;
  settings.mtu = profile.mtu;
  settings.timeout = std::countr_zero(static_cast<uint64_t>(scenario.ack_timeout / 4096ns));
  settings.retry_count = scenario.retries;
  settings.rnr_retry = 7;      // For ever,
  settings.min_rnr_timer = 1;  // every 10 us.
  settings.max_reads_out = settings.max_reads_in = read_depth;
  return settings;
}

}  // namespace

struct Traffic::Process {
  JettyProcess::Reception reception;
  std::optional<JettyProcess> running;
};

// A flow between its start and its end. A subclass has its two programs.
class Traffic::Running : private FlowProgram::Listener {
 public:
  ~Running() override = default;

 protected:
  Running(Traffic& traffic, uint32_t index)
      : traffic_(traffic), index_(index), spec_(traffic.scenario_.flows[index]) {}

  const FlowSpec& spec() const { return spec_; }

  FlowProgram::Role RoleOf(bool is_source, RandomStream& random) {
    const HostId host = is_source ? spec_.source : spec_.destination;
    return {spec_, is_source, traffic_.SharedCore(spec_, host), random.Next(), *this};
  }

  template <typename Program>
  void Begin(Program& source, Program& destination) {
    source_ = &source;
    destination_ = &destination;
    if (spec_.SendsFrom(true)) source.Pace(traffic_.GroupAt(spec_.source, spec_.group));
    if (spec_.SendsFrom(false)) destination.Pace(traffic_.GroupAt(spec_.destination, spec_.group));
    source.StartAt(std::max({source.Prepare(), destination.Prepare()}));
    state().source_serial = source.serial();
    state().destination_serial = destination.serial();
  }

  // A queue pair completes what it has claimed as it is destroyed, which is no news.
  void StopListening() { over_ = true; }

 private:
  FlowState& state() { return traffic_.flows_[index_]; }

  void OnLastByteLands(const FlowProgram& program, Time time) override {
    if (!std::exchange(landed_, true) && spec_.on_received)
      traffic_.activations_.Push(time, {*spec_.on_received, program.process()});
  }

  void OnRoundTrip(Time length) override {
    if (traffic_.fabric_.simulation().now() < traffic_.scenario_.warmup) return;
    if (!state().one_way) state().one_way = std::make_unique<LatencyHistogram>();
    state().one_way->Add(length / 2);
  }

  void OnProgramEnds(Time time, bool failed) override {
    if (over_ || !(failed || (source_->finished() && destination_->finished()))) return;
    over_ = true;
    state().failed = failed;
    // It may have had no bytes, or its receiver may have yet to poll for them.
    if (!failed) OnLastByteLands(*source_, time);
    if (!failed && spec_.on_sent)
      traffic_.activations_.Push(time, {*spec_.on_sent, source_->process()});
    traffic_.endings_.Push(time, index_);
  }

  Traffic& traffic_;
  uint32_t index_;
  bool over_ = false;
  bool landed_ = false;
  const FlowSpec& spec_;
  const FlowProgram* source_ = nullptr;
  const FlowProgram* destination_ = nullptr;
};

class Traffic::OnQueuePairs final : public Running {
 public:
  OnQueuePairs(Traffic& traffic, uint32_t index, RandomStream random,
               std::optional<uint32_t> parent)
      : Running(traffic, index),
        source_(traffic.fabric_.nic(spec().source), RoleOf(true, random)),
        destination_(traffic.fabric_.nic(spec().destination), RoleOf(false, random)) {
    if (traffic.recorder_) {
      source_.RecordTo(*traffic.recorder_, parent);
      destination_.RecordTo(*traffic.recorder_, parent);
    }
    const ConnectionSettings settings = SettingsFor(traffic.scenario_, spec(), random.Next());
    source_.ConnectTo(destination_, settings);
    destination_.ConnectTo(source_, settings);
    Begin(source_, destination_);
  }
  ~OnQueuePairs() override { StopListening(); }

 private:
  RcProgram source_;
  RcProgram destination_;
};

class Traffic::OnJetties final : public Running {
 public:
  OnJetties(Traffic& traffic, uint32_t index, RandomStream random, std::optional<uint32_t> parent)
      : Running(traffic, index),
        source_(traffic.JettyAt(spec(), true), RoleOf(true, random), parent),
        destination_(traffic.JettyAt(spec(), false), RoleOf(false, random), parent) {
    source_.ConnectTo(destination_);
    destination_.ConnectTo(source_);
    Begin(source_, destination_);
  }
  ~OnJetties() override { StopListening(); }

 private:
  JettyProgram source_;
  JettyProgram destination_;
};

Traffic::Traffic(const Scenario& scenario, Fabric& fabric)
    : scenario_(scenario),
      fabric_(fabric),
      flows_(scenario.flows.size()),
      triggers_(scenario.triggers.size()),
      next_start_(fabric.simulation().events, [this] { StartDue(); }),
      activations_(fabric.simulation().events,
                   [this](const Activation& activation) { Activate(activation); }),
      endings_(fabric.simulation().events, [this](uint32_t flow) { End(flow); }),
      running_(scenario.flows.size()) {
  for (uint32_t flow = 0; flow < scenario.flows.size(); ++flow) {
    const std::optional<TriggerId> trigger = scenario.flows[flow].waits_for;
    (trigger ? triggers_[*trigger].waiting : timed_).push_back(flow);
  }
  for (const FlowSpec& spec : scenario.flows) {
    if (spec.transport != Transport::kJetty || spec.operation != Operation::kSend) continue;
    for (const bool at_source : {true, false}) {
      if (spec.SendsFrom(!at_source)) ProcessAt(spec, at_source).reception.Add(spec);
    }
  }
  std::ranges::sort(timed_, std::greater(),
                    [&](uint32_t flow) { return std::pair(scenario.flows[flow].start, flow); });
  next_start_.Set(Time::zero());
}

Traffic::~Traffic() { Abandon(); }

void Traffic::RecordTo(trace::Sink& sink, bool model_events, TraceNumbers& numbers) {
  recorder_ = std::make_unique<RunRecorder>(fabric_.simulation(), sink, model_events, numbers);
}

void Traffic::Abandon() {
  for (std::unique_ptr<Running>& running : running_) running.reset();
  for (const auto& [where, process] : processes_) process->running.reset();
}

Traffic::Process& Traffic::ProcessAt(const FlowSpec& spec, bool at_source) {
  std::unique_ptr<Process>& process =
      processes_[at_source ? std::pair(spec.source, spec.source_process)
                           : std::pair(spec.destination, spec.destination_process)];
  if (!process) process = std::make_unique<Process>();
  return *process;
}

JettyProcess& Traffic::JettyAt(const FlowSpec& spec, bool at_source) {
  auto& [reception, running] = ProcessAt(spec, at_source);
  if (running) return *running;
  const HostId host = at_source ? spec.source : spec.destination;
  const uint16_t number = at_source ? spec.source_process : spec.destination_process;
  // It waits as long as a queue pair would, with all its retries.
  const Time timeout = scenario_.ack_timeout * (scenario_.retries + 1);
  RandomStream random(scenario_.config.seed, "process", (host * kMaxProcesses) + number);
  running.emplace(fabric_.nic(host), reception, timeout, random.Next());
  if (recorder_) running->RecordTo(*recorder_);
  return *running;
}

Server* Traffic::SharedCore(const FlowSpec& spec, HostId host) {
  return spec.thread ? &shared_cores_[uint64_t{host} << 32 | *spec.thread] : nullptr;
}

// NOLINTNEXTLINE(misc-no-recursion): at most kMaxGroupDepth deep.
std::shared_ptr<Group> Traffic::GroupAt(HostId host, std::optional<GroupId> group) {
  if (!group) return nullptr;
  std::shared_ptr<Group>& made = groups_[uint64_t{host} << 32 | *group];
  if (!made) {
    const GroupSpec& spec = scenario_.groups[*group];
    Pacer& pacer = fabric_.nic(host).transmitter().pacer();
    made = pacer.MakeGroup(GroupAt(host, spec.parent), spec.share).value();
  }
  return made;
}

void Traffic::StartDue() {
  for (; !timed_.empty(); timed_.pop_back()) {
    const Time start = scenario_.flows[timed_.back()].start;
    if (start > fabric_.simulation().now()) {
      next_start_.Set(start);
      return;
    }
    Start(timed_.back(), std::nullopt);
  }
}

void Traffic::Start(uint32_t flow, std::optional<uint32_t> parent) {
  flows_[flow].started_at = fabric_.simulation().now();
  started_.push_back(flow);
  const RandomStream random(scenario_.config.seed, "flow", flow);
  if (scenario_.flows[flow].transport == Transport::kRc) {
    running_[flow] = std::make_unique<OnQueuePairs>(*this, flow, random, parent);
  } else {
    running_[flow] = std::make_unique<OnJetties>(*this, flow, random, parent);
  }
}

void Traffic::End(uint32_t flow) {
  running_[flow].reset();
  flows_[flow].ended_at = fabric_.simulation().now();
  ++ended_;
  if (all_ended()) fabric_.simulation().events.Halt();
}

void Traffic::Activate(const Activation& activation) {
  const auto& [trigger, process] = activation;
  const auto& [kind, count] = scenario_.triggers[trigger];
  auto& [waiting, activations] = triggers_[trigger];
  ++activations;
  if (kind == Trigger::Kind::kMultishot) {
    if (activations <= waiting.size()) Start(waiting[activations - 1], process);
  } else if (activations == count) {
    for (const uint32_t flow : waiting) Start(flow, process);
  }
}

}  // namespace fauxnic
