#include "sim/runner/traffic.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/random.h"
#include "sim/model_trace/run_recorder.h"
#include "sim/runner/flow_program.h"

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

class Traffic::Running final : private FlowProgram::Listener {
 public:
  Running(Traffic& traffic, uint32_t index, RandomStream random, std::optional<uint32_t> parent)
      : traffic_(traffic),
        index_(index),
        spec_(traffic.scenario_.flows[index]),
        source_(traffic.fabric_.nic(spec_.source),
                {spec_, true, traffic.SharedCore(spec_, spec_.source), random.Next(), *this}),
        destination_(
            traffic.fabric_.nic(spec_.destination),
            {spec_, false, traffic.SharedCore(spec_, spec_.destination), random.Next(), *this}) {
    if (traffic.recorder_) {
      source_.RecordTo(*traffic.recorder_, parent);
      destination_.RecordTo(*traffic.recorder_, parent);
    }
    const ConnectionSettings settings = SettingsFor(traffic.scenario_, spec_, random.Next());
    source_.ConnectTo(destination_, settings);
    destination_.ConnectTo(source_, settings);
    if (spec_.SendsFrom(true)) source_.Pace(traffic.GroupAt(spec_.source, spec_.group));
    if (spec_.SendsFrom(false)) destination_.Pace(traffic.GroupAt(spec_.destination, spec_.group));
    source_.StartAt(std::max({source_.Prepare(), destination_.Prepare()}));
    state().source_serial = source_.serial();
    state().destination_serial = destination_.serial();
  }

  // A queue pair completes what it has claimed as it is destroyed, which is no news.
  ~Running() override { over_ = true; }

 private:
  FlowState& state() { return traffic_.flows_[index_]; }

  void OnLastByteLands(const FlowProgram& program, Time time) override {
    if (spec_.on_received)
      traffic_.activations_.Push(time, {*spec_.on_received, program.process()});
  }

  void OnRoundTrip(Time length) override {
    if (traffic_.fabric_.simulation().now() < traffic_.scenario_.warmup) return;
    if (!state().one_way) state().one_way = std::make_unique<LatencyHistogram>();
    state().one_way->Add(length / 2);
  }

  void OnProgramEnds(Time time, bool failed) override {
    if (over_ || !(failed || (source_.finished() && destination_.finished()))) return;
    over_ = true;
    state().failed = failed;
    if (!failed && TotalBytesOf(spec_) == 0) OnLastByteLands(source_, time);
    if (!failed && spec_.on_sent)
      traffic_.activations_.Push(time, {*spec_.on_sent, source_.process()});
    traffic_.endings_.Push(time, index_);
  }

  Traffic& traffic_;
  uint32_t index_;
  bool over_ = false;
  const FlowSpec& spec_;
  FlowProgram source_;
  FlowProgram destination_;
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
  running_[flow] = std::make_unique<Running>(
      *this, flow, RandomStream(scenario_.config.seed, "flow", flow), parent);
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
