// The workloads that lay a regular pattern over a set of hosts.

#include <algorithm>
#include <functional>

#include <absl/strings/str_cat.h>

#include "core/random.h"
#include "core/status_macros.h"
#include "sim/scenario/host_set.h"
#include "sim/scenario/workload.h"

namespace fauxnic {
namespace {

TriggerId AddTrigger(Scenario& scenario, Trigger::Kind kind) {
  scenario.triggers.push_back({.kind = kind});
  return scenario.triggers.size() - 1;
}

// A pattern among hosts that each have the same number of processes.
class AmongProcesses : public Workload {
 protected:
  explicit AmongProcesses(const Entry& entry) : Workload(entry, Sizing::kMessages) {
    hosts_.Bind(schema());
    schema().Count("processes", processes_, 1, kMaxProcesses);
  }

  // From each process of one host to that of the same number on the other.
  void AddParallelFlows(Scenario& scenario, HostId from, HostId to) {
    for (uint32_t process = 0; process < processes_; ++process)
      AddFlow(scenario, from, to, process, process);
  }

  HostSet hosts_;
  uint32_t processes_ = 1;
};

class Incast final : public AmongProcesses {
 public:
  explicit Incast(const Entry& entry) : AmongProcesses(entry) {
    schema().Count("dst", target_, 0, kMaxHosts - 1);
    schema().Count("senders", senders_, 1, kMaxHosts - 1);
  }

 private:
  absl::StatusOr<uint32_t> ReadOwn() override {
    FAUXNIC_RETURN_IF_ERROR(hosts_.Parse(schema()));
    return std::max({hosts_.needed(), target_ + 1, senders_.value_or(0) + 1});
  }

  absl::StatusOr<uint64_t> PlanOwn(const Scenario& scenario) override {
    const uint32_t hosts = scenario.config.topology.hosts;
    if (target_ >= hosts) return schema().Refuse("dst", NoSuchHost(target_, hosts));
    FAUXNIC_RETURN_IF_ERROR(hosts_.Settle(schema(), hosts, hosts_.members().empty() ? 2 : 1));
    sources_ = hosts_.members();
    std::erase(sources_, target_);
    if (sources_.empty()) return schema().Refuse("hosts", "has no host but dst, so nobody sends");
    const size_t senders = senders_.value_or(sources_.size());
    if (senders > sources_.size()) {
      return schema().Refuse("senders", absl::StrCat(senders, " is more than the ", sources_.size(),
                                                     " hosts besides dst"));
    }
    sources_.resize(senders);
    return sources_.size() * processes_;
  }

  absl::Status AddFlows(Scenario& scenario) override {
    for (const HostId source : sources_) AddParallelFlows(scenario, source, target_);
    return absl::OkStatus();
  }

  HostId target_ = 0;
  std::optional<uint32_t> senders_;
  std::vector<HostId> sources_;
};

class Permutation final : public AmongProcesses {
 public:
  explicit Permutation(const Entry& entry) : AmongProcesses(entry) {}

 private:
  absl::StatusOr<uint32_t> ReadOwn() override {
    FAUXNIC_RETURN_IF_ERROR(hosts_.Parse(schema()));
    return hosts_.needed();
  }

  absl::StatusOr<uint64_t> PlanOwn(const Scenario& scenario) override {
    FAUXNIC_RETURN_IF_ERROR(hosts_.Settle(schema(), scenario.config.topology.hosts, 2));
    return hosts_.members().size() * processes_;
  }

  absl::Status AddFlows(Scenario& scenario) override {
    RandomStream random(scenario.config.seed, "permutation." + entry().name);
    const std::vector<HostId>& sources = hosts_.members();
    std::vector<HostId> targets = sources;
    // About one shuffle in three leaves nobody in place, and all such are equally likely.
    while (!std::ranges::equal(sources, targets, std::not_equal_to())) {
      for (size_t i = targets.size() - 1; i > 0; --i)
        std::swap(targets[i], targets[random.Below(i + 1)]);
    }
    for (size_t i = 0; i < sources.size(); ++i) AddParallelFlows(scenario, sources[i], targets[i]);
    return absl::OkStatus();
  }
};

class AllToAll final : public AmongProcesses {
 public:
  explicit AllToAll(const Entry& entry) : AmongProcesses(entry) {
    schema().Count("at_once", at_once_, 1, kMaxHosts);
  }

 private:
  absl::StatusOr<uint32_t> ReadOwn() override {
    // A flow that never ended would keep those behind it from starting.
    if (at_once_ && !model().count) model().count = 1;
    FAUXNIC_RETURN_IF_ERROR(hosts_.Parse(schema()));
    return hosts_.needed();
  }

  absl::StatusOr<uint64_t> PlanOwn(const Scenario& scenario) override {
    FAUXNIC_RETURN_IF_ERROR(hosts_.Settle(schema(), scenario.config.topology.hosts, 2));
    return hosts_.members().size() * processes_ * peers();
  }

  // Of one process. Those of its own host would be reached through memory.
  size_t peers() const { return (hosts_.members().size() - 1) * processes_; }

  absl::Status AddFlows(Scenario& scenario) override {
    for (size_t place = 0; place < hosts_.members().size(); ++place) {
      for (uint32_t process = 0; process < processes_; ++process)
        AddFlowsOf(scenario, place, process);
    }
    return absl::OkStatus();
  }

  // Each starts with its neighbour, so that they don't all start with the same host or process.
  void AddFlowsOf(Scenario& scenario, size_t place, uint16_t process) {
    const std::vector<HostId>& hosts = hosts_.members();
    const size_t at_once = at_once_.value_or(peers());
    std::optional<TriggerId> turn;
    if (at_once < peers()) turn = AddTrigger(scenario, Trigger::Kind::kMultishot);
    for (size_t step = 0; step < peers(); ++step) {
      const HostId to = hosts[(place + 1 + (step / processes_)) % hosts.size()];
      FlowSpec& flow = AddFlow(scenario, hosts[place], to, process, (process + step) % processes_);
      flow.on_sent = turn;
      if (step >= at_once) flow.waits_for = turn;
    }
  }

  std::optional<uint32_t> at_once_;
};

class RingAllReduce final : public Workload {
 public:
  explicit RingAllReduce(const Entry& entry) : Workload(entry, Sizing::kTransfers) {
    hosts_.Bind(schema());
    schema().Size("size", size_, 1, kLargestTransfer);
  }

 private:
  // A reduce-scatter, and then an all-gather.
  size_t steps() const { return 2 * (hosts_.members().size() - 1); }

  absl::StatusOr<uint32_t> ReadOwn() override {
    FAUXNIC_RETURN_IF_ERROR(Require("size", "the size of the buffer to reduce, such as \"64MiB\""));
    if (Fetches(model().operation)) {
      return schema().Refuse("op", "a ring passes its data on by send or write");
    }
    FAUXNIC_RETURN_IF_ERROR(hosts_.Parse(schema()));
    return hosts_.needed();
  }

  absl::StatusOr<uint64_t> PlanOwn(const Scenario& scenario) override {
    FAUXNIC_RETURN_IF_ERROR(hosts_.Settle(schema(), scenario.config.topology.hosts, 2));
    return steps() * hosts_.members().size();
  }

  absl::Status AddFlows(Scenario& scenario) override {
    const std::vector<HostId>& hosts = hosts_.members();
    const uint64_t chunk = (size_ + hosts.size() - 1) / hosts.size();
    std::vector<std::optional<TriggerId>> arrivals(hosts.size());
    for (size_t step = 0; step < steps(); ++step) {
      const std::vector<std::optional<TriggerId>> earlier = arrivals;
      for (size_t i = 0; i < hosts.size(); ++i) {
        const size_t next = (i + 1) % hosts.size();
        FlowSpec& flow = AddTransfer(scenario, hosts[i], hosts[next], chunk);
        flow.waits_for = earlier[i];
        if (step + 1 < steps()) flow.on_received = AddTrigger(scenario, Trigger::Kind::kBarrier);
        arrivals[next] = flow.on_received;
      }
    }
    return absl::OkStatus();
  }

  HostSet hosts_;
  uint64_t size_ = 0;
};

}  // namespace

std::unique_ptr<Workload> MakeIncast(const Entry& entry) { return std::make_unique<Incast>(entry); }

std::unique_ptr<Workload> MakePermutation(const Entry& entry) {
  return std::make_unique<Permutation>(entry);
}

std::unique_ptr<Workload> MakeAllToAll(const Entry& entry) {
  return std::make_unique<AllToAll>(entry);
}

std::unique_ptr<Workload> MakeRingAllReduce(const Entry& entry) {
  return std::make_unique<RingAllReduce>(entry);
}

}  // namespace fauxnic
