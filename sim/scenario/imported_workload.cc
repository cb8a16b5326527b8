#include <algorithm>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "core/text_file.h"
#include "sim/scenario/host_set.h"
#include "sim/scenario/imported_flows.h"
#include "sim/scenario/workload.h"

namespace fauxnic {
namespace {

constexpr size_t kMaxFileSize = 256 << 20;

// A flow without an end keeps enough posted to fill a fast path across a data centre.
constexpr uint64_t kEndlessSize = 1 << 20;
constexpr uint32_t kEndlessDepth = 16;

class ImportedWorkload final : public Workload {
 public:
  using Parser = absl::StatusOr<ImportedFlows> (*)(std::string_view, const std::string&);

  ImportedWorkload(const Entry& entry, Parser parse)
      : Workload(entry, Sizing::kTransfers), parse_(parse) {
    schema().Path("file", path_);
  }

 private:
  absl::StatusOr<uint32_t> ReadOwn() override {
    FAUXNIC_RETURN_IF_ERROR(Require("file", "the path of the file to import"));
    const absl::StatusOr<std::string> text = ReadTextFile(path_, kMaxFileSize);
    if (!text.ok()) return schema().Refuse("file", std::string(text.status().message()));
    FAUXNIC_ASSIGN_OR_RETURN(file_, parse_(*text, path_));
    return file_.nodes;
  }

  absl::StatusOr<uint64_t> PlanOwn(const Scenario& /*scenario*/) override {
    return file_.flows.size();
  }

  absl::Status AddFlows(Scenario& scenario) override {
    scenario.input_files.push_back(path_);
    std::ranges::copy(file_.warnings, std::back_inserter(scenario.config.warnings));
    const bool keeps_priorities = !Given("priority");
    if (keeps_priorities) {
      // The default doesn't apply, and recording it would say that it had.
      const std::string key = absl::StrCat("workload.", entry().index, ".priority");
      std::erase_if(scenario.settings, [&](const auto& setting) { return setting.first == key; });
    }
    for (const ImportedFlow& imported : file_.flows) {
      FAUXNIC_RETURN_IF_ERROR(Add(scenario, imported));
      if (keeps_priorities) scenario.flows.back().priority = imported.priority;
    }
    std::ranges::copy(file_.triggers, std::back_inserter(scenario.triggers));
    return absl::OkStatus();
  }

  absl::Status Add(Scenario& scenario, const ImportedFlow& imported) {
    const Topology& topology = scenario.config.topology;
    FAUXNIC_ASSIGN_OR_RETURN(const HostId from, HostOf(topology, imported, imported.from));
    FAUXNIC_ASSIGN_OR_RETURN(const HostId to, HostOf(topology, imported, imported.to));
    FlowSpec& flow = AddTransfer(scenario, from, to, imported.bytes.value_or(kEndlessSize));
    if (!imported.bytes) {
      if (!scenario.duration) {
        return Error(imported, "a flow of size 0 never ends, so the scenario needs a duration");
      }
      flow.count.reset();
      flow.depth = std::min(kEndlessDepth, scenario.config.nic.limits.max_qp_wr);
    }
    flow.start += imported.start;
    if (scenario.duration && flow.start >= *scenario.duration) {
      return Error(imported, absl::StrCat("this flow starts at ", FormatTime(flow.start),
                                          ", which is not within the duration of ",
                                          FormatTime(*scenario.duration)));
    }
    // The file's triggers will follow those of earlier workloads.
    const auto shifted = [&](std::optional<TriggerId> trigger) {
      if (trigger) *trigger += scenario.triggers.size();
      return trigger;
    };
    flow.waits_for = shifted(imported.waits_for);
    flow.on_sent = shifted(imported.on_sent);
    flow.on_received = shifted(imported.on_received);
    return absl::OkStatus();
  }

  absl::StatusOr<HostId> HostOf(const Topology& topology, const ImportedFlow& imported,
                                uint32_t node) const {
    if (file_.numbers_switches && !topology.nodes_by_file_number.empty()) {
      if (const std::optional<HostId> host = topology.HostNumbered(node)) return *host;
      return Error(imported, absl::StrCat("node ", node, " is not a host in the topology's file"));
    }
    if (node >= topology.hosts) return Error(imported, NoSuchHost(node, topology.hosts));
    return node;
  }

  absl::Status Error(const ImportedFlow& imported, const std::string& why) const {
    return absl::InvalidArgumentError(absl::StrCat(path_, ":", imported.line, ": ", why));
  }

  const Parser parse_;
  std::string path_;
  ImportedFlows file_;
};

}  // namespace

std::unique_ptr<Workload> MakeHtsimImport(const Entry& entry) {
  return std::make_unique<ImportedWorkload>(entry, ParseHtsimMatrix);
}

std::unique_ptr<Workload> MakeHpccImport(const Entry& entry) {
  return std::make_unique<ImportedWorkload>(entry, ParseHpccFlows);
}

}  // namespace fauxnic
