#include "sim/runner/ideal_times.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "sim/fabric/fabric.h"
#include "sim/network/router.h"
#include "sim/runner/traffic.h"

namespace fauxnic {
namespace {

constexpr uint64_t kLargestTried = 2 << 20;  // Of a message. By then, its time grows evenly.
constexpr uint64_t kPacketsToSettle = 256;

using Hop = std::pair<Rate, Time>;

// All that a lone flow's time depends on. Limits, weights and priorities are left out.
struct Trial {
  auto operator<=>(const Trial&) const = default;

  uint64_t size = 0;
  uint64_t count = 1;
  uint32_t depth = 1;
  uint32_t batch = 1;
  uint32_t signal_every = 1;
  Transport transport = Transport::kRc;
  Operation operation = Operation::kWrite;
  Pattern pattern = Pattern::kStream;
  Waiting waiting = Waiting::kPoll;
  bool is_inline = false;
  bool registers = false;
  bool to_itself = false;
  uint64_t working_set = 0;  // 0 is one message.
  uint64_t page_size = 0;
  std::vector<Hop> hops;
};

FlowSpec SpecOf(const Trial& trial) {
  FlowSpec spec;
  spec.destination = trial.to_itself ? 0 : 1;
  spec.transport = trial.transport;
  spec.operation = trial.operation;
  spec.pattern = trial.pattern;
  spec.size = trial.size;
  spec.count = trial.count;
  spec.depth = trial.depth;
  spec.batch = trial.batch;
  spec.signal_every = trial.signal_every;
  spec.max_inline = trial.is_inline ? trial.size : 0;
  spec.working_set = std::max(trial.working_set, trial.size);
  spec.page_size = trial.page_size;
  spec.registers = trial.registers;
  spec.waiting = trial.waiting;
  return spec;
}

// From host 0 to host 1, with a switch between each two cables.
Topology ChainOf(const std::vector<Hop>& hops) {
  Topology chain;
  chain.hosts = 2;
  chain.switch_names.resize(hops.size() - 1);
  NodeId from = 0;
  for (const auto& [rate, delay] : hops) {
    const NodeId to = chain.cables.size() + 1 == hops.size() ? 1 : chain.cables.size() + 2;
    chain.cables.push_back(
        {.one = std::exchange(from, to), .other = to, .rate = rate, .delay = delay});
  }
  return chain;
}

// Its times are in picoseconds, and NaN if even a lone flow fails.
class Trials {
 public:
  Trials(const Scenario& scenario, Config defaults)
      : topology_(scenario.config.topology), router_(topology_, scenario.config.seed) {
    alone_.config = std::move(defaults);
    alone_.config.nic = scenario.config.nic;
    alone_.config.network.hosts = 2;
    alone_.config.network.switch_delay = scenario.config.network.switch_delay;
    alone_.ack_timeout = std::max(alone_.ack_timeout, scenario.ack_timeout);
  }

  double TimeOf(const FlowSpec& spec, uint64_t count, uint16_t source_port) {
    Trial trial = {.size = spec.size,
                   .count = count,
                   .depth = spec.depth,
                   .batch = spec.batch,
                   .signal_every = spec.signal_every.value_or(spec.batch),
                   .transport = spec.transport,
                   .operation = spec.operation,
                   .pattern = spec.pattern,
                   .waiting = spec.waiting,
                   .is_inline = spec.size <= spec.max_inline,
                   .registers = spec.registers,
                   .to_itself = spec.source == spec.destination,
                   .working_set = spec.working_set > spec.size ? spec.working_set : 0,
                   .page_size = spec.page_size,
                   .hops = HopsOf(spec, source_port)};
    const double time = AtAnySize(trial);
    if (!spec.last_size) return time;
    trial.count = 1;
    const double of_a_whole_message = AtAnySize(trial);
    trial.size = *spec.last_size;
    return time - of_a_whole_message + AtAnySize(trial);
  }

 private:
  std::vector<Hop> HopsOf(const FlowSpec& spec, uint16_t source_port) const {
    std::vector<Hop> hops;
    for (const LinkId link : router_.PathFor(spec.source, spec.destination, source_port)) {
      hops.emplace_back(topology_.CableOf(link).rate, topology_.CableOf(link).delay);
      if (topology_.SourceOf(Reverse(link)) < topology_.hosts) break;
    }
    return hops;
  }

  // On the line through two trials that differ in one field.
  template <typename Measure>
  static double Along(Trial trial, uint64_t Trial::* field, uint64_t low, uint64_t high,
                      Measure measure) {
    const auto past_low = static_cast<double>(std::exchange(trial.*field, low) - low);
    const double at_low = measure(trial);
    trial.*field = high;
    return std::lerp(at_low, measure(trial), past_low / static_cast<double>(high - low));
  }

  // Single messages come in every size, so each doubling is cut into four ranges, whose ends are
  // tried. The time jumps just past round sizes, with one more packet or page, and anywhere for an
  // inline message.
  double AtAnySize(const Trial& trial) {
    const auto measure = [this](const Trial& other) { return AtAnyCount(other); };
    if (trial.size > kLargestTried) {
      return Along(trial, &Trial::size, kLargestTried / 2, kLargestTried, measure);
    }
    const uint64_t range = std::bit_floor(trial.size) / 4;
    if (range < 4 || trial.size % range == 0 || trial.count > 1 || trial.is_inline) {
      return AtAnyCount(trial);
    }
    const uint64_t round = trial.size / range * range;
    return Along(trial, &Trial::size, round + 1, round + range, measure);
  }

  // A flow repeats itself with each window of messages, so the trials differ by whole windows.
  double AtAnyCount(const Trial& trial) {
    const uint64_t window = uint64_t{trial.depth} / trial.signal_every * trial.signal_every;
    const uint64_t packets = window * (1 + (trial.size / alone_.config.nic.mtu));
    const uint64_t period = window * (1 + (kPacketsToSettle / packets));
    const uint64_t low = period + (trial.count % period);
    if (trial.count <= (2 * low) + period) return Measure(trial);
    return Along(trial, &Trial::count, low, low + period,
                 [this](const Trial& other) { return Measure(other); });
  }

  double Measure(const Trial& trial) {
    const auto [known, is_new] = times_.try_emplace(trial);
    if (is_new) known->second = Run(trial);
    return known->second;
  }

  double Run(const Trial& trial) {
    alone_.config.topology = ChainOf(trial.hops);
    alone_.flows = {SpecOf(trial)};
    Statistics statistics;
    Fabric fabric(alone_.config);
    fabric.simulation().observers.push_back(&statistics);
    Traffic traffic(alone_, fabric);
    EventQueue& events = fabric.simulation().events;
    while (!traffic.all_ended() && events.next_time() != kNever) {
      events.RunUntil(events.next_time() + 1ms);
    }
    const Traffic::FlowState& flow = traffic.flows().front();
    if (!flow.ended() || flow.failed) return NAN;
    return static_cast<double>(statistics.flow(flow.source_serial).last_success.count());
  }

  const Topology& topology_;
  Router router_;
  Scenario alone_;
  std::map<Trial, double> times_;
};

}  // namespace

void AddIdealTimes(const Scenario& scenario, std::span<FlowReport> flows) {
  if (std::ranges::none_of(flows, [](auto& flow) { return flow.completion_time.has_value(); })) {
    return;
  }
  Trials trials(scenario, MakeConfig({}).value());
  for (size_t index = 0; index < flows.size(); ++index) {
    const FlowSpec& spec = scenario.flows[index];
    FlowReport& flow = flows[index];
    if (!flow.completion_time || !spec.count) continue;
    const double time = trials.TimeOf(spec, *spec.count, flow.record->source_port);
    if (time > 0) flow.ideal_completion_time = Time(std::llround(time));
  }
}

}  // namespace fauxnic
