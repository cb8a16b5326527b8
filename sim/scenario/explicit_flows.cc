#include <algorithm>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "sim/scenario/host_set.h"
#include "sim/scenario/workload.h"

namespace fauxnic {
namespace {

class ExplicitFlows final : public Workload {
 public:
  explicit ExplicitFlows(const Entry& entry) : Workload(entry, Sizing::kMessages) {
    schema().Count("src", model().source, 0, kMaxHosts - 1);
    schema().Count("dst", model().destination, 0, kMaxHosts - 1);
    schema().Count("src_process", source_process_, 0, kMaxProcesses - 1);
    schema().Count("dst_process", destination_process_, 0, kMaxProcesses - 1);
    schema().Count("copies", copies_, 1, kMaxFlows);
    schema().Count("threads", threads_, 1, kMaxFlows);
    schema().Duration("stagger", stagger_, 0s, kLongestScenario);
  }

 private:
  absl::StatusOr<uint32_t> ReadOwn() override {
    FAUXNIC_RETURN_IF_ERROR(Require("src", "the host that posts the requests"));
    FAUXNIC_RETURN_IF_ERROR(Require("dst", "the host that answers the requests"));
    model().source_process = source_process_;
    model().destination_process = destination_process_;
    return std::max(model().source, model().destination) + 1;
  }

  absl::StatusOr<uint64_t> PlanOwn(const Scenario& scenario) override {
    const uint32_t hosts = scenario.config.topology.hosts;
    if (model().source >= hosts) return schema().Refuse("src", NoSuchHost(model().source, hosts));
    if (model().destination >= hosts) {
      return schema().Refuse("dst", NoSuchHost(model().destination, hosts));
    }
    if (model().start + stagger_ > scenario.duration.value_or(kLongestScenario)) {
      return schema().Refuse("stagger", "puts the last start beyond the end of the run");
    }
    return copies_.value_or(1);
  }

  absl::Status AddFlows(Scenario& scenario) override {
    // A thread has the number of its first flow, which no other entry can have.
    const size_t first = scenario.flows.size();
    for (uint32_t copy = 0; copy < copies_.value_or(1); ++copy) {
      FlowSpec& flow = scenario.flows.emplace_back(model());
      // A single copy is numbered too, so that names hold still in a sweep over `copies`.
      if (copies_) absl::StrAppend(&flow.name, ".", copy);
      flow.start += stagger_ / copies_.value_or(1) * copy;
      if (threads_) flow.thread = first + (copy % *threads_);
    }
    return absl::OkStatus();
  }

  uint32_t source_process_ = 0;
  uint32_t destination_process_ = 0;
  std::optional<uint32_t> copies_;
  std::optional<uint32_t> threads_;
  Time stagger_{};
};

}  // namespace

std::unique_ptr<Workload> MakeExplicitFlows(const Entry& entry) {
  return std::make_unique<ExplicitFlows>(entry);
}

}  // namespace fauxnic
