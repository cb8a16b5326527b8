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

class Incast final : public Workload {
 public:
  explicit Incast(const Entry& entry) : Workload(entry, Sizing::kMessages) {
    hosts_.Bind(schema());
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
    return sources_.size();
  }

  absl::Status AddFlows(Scenario& scenario) override {
    for (const HostId source : sources_) AddFlow(scenario, source, target_);
    return absl::OkStatus();
  }

  HostSet hosts_;
  HostId target_ = 0;
  std::optional<uint32_t> senders_;
  std::vector<HostId> sources_;
};

class Permutation final : public Workload {
 public:
  explicit Permutation(const Entry& entry) : Workload(entry, Sizing::kMessages) {
    hosts_.Bind(schema());
  }

 private:
  absl::StatusOr<uint32_t> ReadOwn() override {
    FAUXNIC_RETURN_IF_ERROR(hosts_.Parse(schema()));
    return hosts_.needed();
  }

  absl::StatusOr<uint64_t> PlanOwn(const Scenario& scenario) override {
    FAUXNIC_RETURN_IF_ERROR(hosts_.Settle(schema(), scenario.config.topology.hosts, 2));
    return hosts_.members().size();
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
    for (size_t i = 0; i < sources.size(); ++i) AddFlow(scenario, sources[i], targets[i]);
    return absl::OkStatus();
  }

  HostSet hosts_;
};

class AllToAll final : public Workload {
 public:
  explicit AllToAll(const Entry& entry) : Workload(entry, Sizing::kMessages) {
    hosts_.Bind(schema());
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
    return hosts_.members().size() * (hosts_.members().size() - 1);
  }

  absl::Status AddFlows(Scenario& scenario) override {
    const std::vector<HostId>& hosts = hosts_.members();
    const size_t at_once = at_once_.value_or(hosts.size());
    for (size_t i = 0; i < hosts.size(); ++i) {
      std::optional<TriggerId> turn;
      if (at_once < hosts.size() - 1) turn = AddTrigger(scenario, Trigger::Kind::kMultishot);
      // Each starts with its neighbour, so that they don't all start with the same host.
      for (size_t step = 1; step < hosts.size(); ++step) {
        FlowSpec& flow = AddFlow(scenario, hosts[i], hosts[(i + step) % hosts.size()]);
        flow.on_sent = turn;
        if (step > at_once) flow.waits_for = turn;
      }
    }
    return absl::OkStatus();
  }

  HostSet hosts_;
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
