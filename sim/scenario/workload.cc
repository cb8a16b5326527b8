#include "sim/scenario/workload.h"

#include <algorithm>
#include <array>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "nic_model/page_table.h"
#include "transport/connection.h"

namespace fauxnic {
namespace {

constexpr auto kOperationNames =
    std::to_array<std::string_view>({"send", "write", "read", "compare-swap", "fetch-add"});
constexpr auto kTransportNames = std::to_array<std::string_view>({"rc", "jetty"});
constexpr auto kPatternNames = std::to_array<std::string_view>({"stream", "ping-pong"});
constexpr auto kWaitingNames = std::to_array<std::string_view>({"poll", "interrupt"});

constexpr uint64_t kMaxMessages = 1'000'000'000'000;

struct Kind {
  const char* name;
  std::unique_ptr<Workload> (*make)(const Entry&);
};

constexpr auto kKinds = std::to_array<Kind>({{"incast", MakeIncast},
                                             {"permutation", MakePermutation},
                                             {"all-to-all", MakeAllToAll},
                                             {"ring-all-reduce", MakeRingAllReduce},
                                             {"poisson", MakePoisson},
                                             {"htsim", MakeHtsimImport},
                                             {"hpcc", MakeHpccImport},
                                             {"trace", MakeTraceWorkload}});

// A line here gives a key to [[flow]] and to every workload.
void BindFlowKeys(Schema& schema, FlowSpec& flow) {
  schema.Choice("transport", flow.transport, kTransportNames);
  schema.Choice("op", flow.operation, kOperationNames);
  schema.Size("inline", flow.max_inline, 0, kMaxMessageSize);
  schema.Count("priority", flow.priority, 0, 7);
  schema.Size("working_set", flow.working_set, 0, kLargestTransfer);
  schema.SizeAmong("page_size", flow.page_size, {kPageSizes.begin(), kPageSizes.end()});
  schema.Flag("register", flow.registers);
  schema.Choice("wait", flow.waiting, kWaitingNames);
  schema.Duration("start", flow.start, 0s, kLongestScenario);
}

void BindMessageKeys(Schema& schema, FlowSpec& flow) {
  schema.Size("size", flow.size, 0, kMaxMessageSize);
  schema.Count("count", flow.count, 1, kMaxMessages);
  schema.Count("depth", flow.depth, 1, UINT32_MAX);
  schema.Count("batch", flow.batch, 1, UINT32_MAX);
  schema.Count("signal_every", flow.signal_every, 1, UINT32_MAX);
  schema.Choice("pattern", flow.pattern, kPatternNames);
}

}  // namespace

Workload::Workload(const Entry& entry, Sizing sizing)
    : entry_(entry),
      sizing_(sizing),
      schema_(absl::StrCat(entry.table, ".", entry.name, "."), entry.origin) {
  model_.name = entry.name;
  schema_.Text("name", model_.name);
  if (entry.table == "workload") schema_.Text("kind", kind_);
  if (sizing == Sizing::kTraced) return;
  if (sizing == Sizing::kMessages) {
    model_.count.reset();
    BindMessageKeys(schema_, model_);
  }
  BindFlowKeys(schema_, model_);
  pacing_.Bind(schema_);
}

absl::StatusOr<uint32_t> Workload::Read() {
  FAUXNIC_RETURN_IF_ERROR(schema_.Apply(entry_.assignments));
  if (Fetches(model_.operation) && model_.max_inline > 0) {
    return schema_.Refuse("inline", "is only for sends and writes");
  }
  if (sizing_ == Sizing::kTransfers && IsAtomic(model_.operation)) {
    return schema_.Refuse("op", "an atomic is always 8B, and this workload sets its own sizes");
  }
  FAUXNIC_ASSIGN_OR_RETURN(const uint32_t hosts, ReadOwn());
  if (sizing_ == Sizing::kMessages) FAUXNIC_RETURN_IF_ERROR(CheckMessages());
  return hosts;
}

absl::Status Workload::CheckMessages() {
  if (!IsAtomic(model_.operation)) {
    FAUXNIC_RETURN_IF_ERROR(Require("size", "the size of a message, such as \"64KiB\""));
  } else if (Given("size") && model_.size != kAtomicSize) {
    return schema_.Refuse("size", "an atomic is always 8B");
  } else {
    model_.size = kAtomicSize;
  }
  if (model_.working_set == 0) model_.working_set = model_.size;
  if (model_.working_set < model_.size) {
    return schema_.Refuse("working_set", "can't hold a message of " + FormatSize(model_.size));
  }
  if (model_.batch > model_.depth) {
    return schema_.Refuse("batch",
                          absl::StrCat(model_.batch, " is above the depth of ", model_.depth));
  }
  if (const uint32_t every = model_.signal_every.value_or(model_.batch);
      every > model_.depth || every % model_.batch != 0) {
    return schema_.Refuse("signal_every", "must be a multiple of the batch, and at most the depth");
  }
  if (model_.pattern != Pattern::kPingPong) return absl::OkStatus();
  if (Fetches(model_.operation)) {
    return schema_.Refuse("pattern",
                          "a ping-pong is of sends or writes; a read or an atomic at depth 1 is "
                          "already a round trip");
  }
  if (model_.depth != 1) return schema_.Refuse("depth", "must be 1 in a ping-pong");
  if (model_.operation == Operation::kWrite && model_.size == 0) {
    return schema_.Refuse(
        "size", "can't be 0B in a ping-pong of writes, where each end watches the last byte");
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Workload::Plan(const Scenario& scenario) {
  if (sizing_ == Sizing::kTraced) return PlanOwn(scenario);
  FAUXNIC_RETURN_IF_ERROR(CheckLimits(scenario));
  if (!Given("transport") && scenario.config.nic.identity.interface != Interface::kVerbs) {
    model_.transport = Transport::kJetty;
  }
  FAUXNIC_RETURN_IF_ERROR(pacing_.Check(schema_, scenario));
  if (model_.transport == Transport::kJetty && model_.operation == Operation::kRead) {
    FAUXNIC_RETURN_IF_ERROR(pacing_.Forbid(
        schema_,
        "can't govern a read on jetties, whose responses are the target's; use a write, or "
        "transport = \"rc\""));
  }
  if (!model_.count && !scenario.duration) model_.count = 1;
  return PlanOwn(scenario);
}

absl::Status Workload::CheckLimits(const Scenario& scenario) const {
  const Profile::Limits& limits = scenario.config.nic.limits;
  if (model_.depth > limits.max_qp_wr) {
    return schema_.Refuse("depth", absl::StrCat(model_.depth, " is above nic.max_qp_wr, which is ",
                                                limits.max_qp_wr));
  }
  if (model_.max_inline > limits.max_inline_data) {
    return schema_.Refuse(
        "inline", absl::StrCat(FormatSize(model_.max_inline),
                               " is above nic.max_inline_data, which is ", limits.max_inline_data));
  }
  if (scenario.duration && model_.start >= *scenario.duration) {
    return schema_.Refuse("start",
                          absl::StrCat(FormatTime(model_.start), " is not within the duration of ",
                                       FormatTime(*scenario.duration)));
  }
  return absl::OkStatus();
}

absl::Status Workload::Expand(Scenario& scenario, LimitsByHost& limits) {
  for (auto& [key, value] : schema_.values()) {
    scenario.settings.emplace_back(absl::StrCat(entry_.table, ".", entry_.index, ".", key),
                                   std::move(value));
  }
  const size_t first = scenario.flows.size();
  FAUXNIC_RETURN_IF_ERROR(AddFlows(scenario));
  return pacing_.ApplyTo(schema_, scenario, first, limits);
}

absl::Status Workload::Refuse(const std::string& why) const {
  return absl::InvalidArgumentError(
      absl::StrCat(entry_.origin, ": ", entry_.table, ".", entry_.name, ": ", why));
}

absl::Status Workload::Require(std::string_view key, const std::string& what) const {
  return Given(key) ? absl::OkStatus() : schema_.Refuse(key, "is missing; give " + what);
}

FlowSpec& Workload::AddFlow(Scenario& scenario, HostId from, HostId to, uint16_t from_process,
                            uint16_t to_process) {
  FlowSpec& flow = scenario.flows.emplace_back(model_);
  absl::StrAppend(&flow.name, ".", added_++);
  flow.source = from;
  flow.destination = to;
  flow.source_process = from_process;
  flow.destination_process = to_process;
  if (flow.operation == Operation::kRead) {
    std::swap(flow.source, flow.destination);
    std::swap(flow.source_process, flow.destination_process);
  }
  return flow;
}

FlowSpec& Workload::AddTransfer(Scenario& scenario, HostId from, HostId to, uint64_t bytes) {
  FlowSpec& flow = AddFlow(scenario, from, to);
  flow.size = std::min(bytes, kMaxMessageSize);
  flow.working_set = std::max(flow.working_set, flow.size);
  if (bytes > kMaxMessageSize) {
    flow.count = (bytes + kMaxMessageSize - 1) / kMaxMessageSize;
    if (bytes % kMaxMessageSize != 0) flow.last_size = bytes % kMaxMessageSize;
    // The next message is queued behind this one, so the link doesn't idle between them.
    flow.depth = std::min(2U, scenario.config.nic.limits.max_qp_wr);
  }
  return flow;
}

absl::StatusOr<std::unique_ptr<Workload>> MakeWorkload(const Entry& entry) {
  if (entry.table == "flow") return MakeExplicitFlows(entry);
  const Assignment* given = entry.Find("kind");
  std::vector<std::string> names;
  for (const Kind& kind : kKinds) {
    if (given != nullptr && given->value == kind.name) return kind.make(entry);
    names.emplace_back(kind.name);
  }
  const std::string choices = absl::StrJoin(names, ", ");
  if (given == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat(entry.origin, ": a workload needs a kind, one of: ", choices));
  }
  return absl::InvalidArgumentError(absl::StrCat(
      given->origin, ": unknown kind of workload \"", given->value, "\"; did you mean \"",
      NearestSpelling(given->value, names), "\"? The kinds are: ", choices));
}

}  // namespace fauxnic
