#include "sim/scenario/loader.h"

#include <algorithm>
#include <map>
#include <memory>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "sim/scenario/entries.h"
#include "sim/scenario/groups.h"
#include "sim/scenario/workload.h"

namespace fauxnic {
namespace {

constexpr uint32_t kFormat = 1;

// The timeouts that a QP's attribute can express.
constexpr Time kShortestAckTimeout = 4096ns * 2;
constexpr Time kLongestAckTimeout = 4096ns * (int64_t{1} << 31);

using Workloads = std::vector<std::unique_ptr<Workload>>;

void BindScenarioKeys(Schema& schema, Scenario& scenario, uint32_t& format) {
  schema.Count("format", format, kFormat, kFormat);
  schema.Duration("duration", scenario.duration, 1ns, kLongestScenario);
  schema.Duration("warmup", scenario.warmup, 0s, kLongestScenario);
  schema.Duration("sample_interval", scenario.sample_interval, 1ns, kLongestScenario);
  schema.Duration("ack_timeout", scenario.ack_timeout, 1ns, kLongestAckTimeout);
  schema.Count("retries", scenario.retries, 0, 7);
}

// This comes first, since all else that is wrong with a newer file follows from it.
absl::Status CheckFormat(const std::vector<Assignment>& assignments) {
  for (const Assignment& assignment : assignments) {
    if (assignment.key != "format" || ParseCount(assignment.value).value_or(0) <= kFormat) continue;
    return RefuseAt(assignment.origin,
                    absl::StrCat("format ", assignment.value,
                                 " needs a newer fauxnic; this one reads format ", kFormat));
  }
  return absl::OkStatus();
}

// In TOML, a key that is added at the end of a file belongs to its last table.
absl::Status CheckPlacement(const std::vector<Entry>& entries) {
  Scenario scenario;
  uint32_t format = kFormat;
  Schema schema;
  schema.Count("seed", scenario.config.seed, 0, 0);
  BindScenarioKeys(schema, scenario, format);
  for (const auto& [key, value] : schema.values()) {
    for (const Entry& entry : entries) {
      const Assignment* misplaced = entry.Find(key);
      if (misplaced == nullptr) continue;
      return RefuseAt(misplaced->origin,
                      absl::StrCat("\"", key, "\" is a key of the whole scenario, not of a ",
                                   entry.table, "; in a file it goes above the first table"));
    }
  }
  return absl::OkStatus();
}

absl::Status RefuseLiveKeys(const std::vector<Assignment>& settings) {
  for (const Assignment& given : settings) {
    if (given.key != "nic.host.page_size" && given.key != "nic.host.frames") continue;
    return RefuseAt(given.origin,
                    given.key + " is only for live programs; a flow has its own page_size");
  }
  return absl::OkStatus();
}

absl::Status RefuseCount(const Workload& workload, uint64_t flows) {
  return workload.Refuse(
      absl::StrCat("brings the scenario to ", flows, " flows, above the limit of ", kMaxFlows));
}

// Returns where each workload's flows end.
absl::StatusOr<std::vector<size_t>> Expand(const Workloads& workloads, Scenario& scenario) {
  uint64_t expected = 0;
  for (const auto& workload : workloads) {
    FAUXNIC_ASSIGN_OR_RETURN(const uint64_t flows, workload->Plan(scenario));
    expected += flows;
    if (expected > kMaxFlows) return RefuseCount(*workload, expected);
  }
  // Random arrivals can come to a few more than expected.
  scenario.flows.reserve(expected + (expected / 64));
  std::vector<size_t> ends;
  LimitsByHost limits(scenario.config.topology.hosts);
  for (const auto& workload : workloads) {
    FAUXNIC_RETURN_IF_ERROR(workload->Expand(scenario, limits));
    ends.push_back(scenario.flows.size());
    if (ends.back() > kMaxFlows) return RefuseCount(*workload, ends.back());
  }
  return ends;
}

// Entries have different names, so all that can clash is one that is named like a numbered flow.
absl::Status CheckNames(const Workloads& workloads, const std::vector<size_t>& ends,
                        const Scenario& scenario) {
  std::map<std::string_view, size_t> places;
  for (size_t i = 0; i < workloads.size(); ++i) places[workloads[i]->entry().name] = i;
  for (const auto& [name, place] : places) {
    const size_t dot = name.rfind('.');
    const auto other = places.find(name.substr(0, dot));
    if (dot == std::string_view::npos || other == places.end()) continue;
    const size_t first = other->second == 0 ? 0 : ends[other->second - 1];
    const uint64_t number = ParseCount(name.substr(dot + 1)).value_or(UINT64_MAX);
    if (number < ends[other->second] - first && scenario.flows[first + number].name == name) {
      return workloads[place]->Refuse("the name is already taken, by one of the flows of " +
                                      workloads[other->second]->entry().origin);
    }
  }
  return absl::OkStatus();
}

// Flows that start together need their QPs together. How the others overlap, only a run can tell.
absl::Status CheckQueuePairs(const Workloads& workloads, const std::vector<size_t>& ends,
                             const Scenario& scenario) {
  const uint32_t most = scenario.config.nic.limits.max_qp;
  std::vector<uint32_t> totals(scenario.config.topology.hosts);
  for (const FlowSpec& flow : scenario.flows) {
    for (const HostId host : {flow.source, flow.destination}) ++totals[host];
  }
  std::map<std::pair<Time, HostId>, uint32_t> together;
  for (size_t i = 0; i < scenario.flows.size(); ++i) {
    const FlowSpec& flow = scenario.flows[i];
    const auto refuse = [&](const std::string& what) {
      return workloads[std::ranges::upper_bound(ends, i) - ends.begin()]->Refuse(
          absl::StrCat(what, " than nic.max_qp, which is ", most));
    };
    if (flow.transport == Transport::kJetty) {
      if (std::max(flow.source_process, flow.destination_process) < most) continue;
      return refuse("a host's processes need more jetties");
    }
    for (const HostId host : {flow.source, flow.destination}) {
      if (flow.waits_for || totals[host] <= most || ++together[{flow.start, host}] <= most)
        continue;
      return refuse(absl::StrCat("the flows that start at ", FormatTime(flow.start),
                                 " need more QPs on host ", host));
    }
  }
  return absl::OkStatus();
}

std::vector<std::string> SettingFiles(const std::string& path,
                                      const std::vector<Assignment>& before, const Config& config) {
  std::vector<std::string> files = {path};
  const auto add = [&](const std::string& file) {
    if (!file.empty() && std::ranges::find(files, file) == files.end()) files.push_back(file);
  };
  for (const Assignment& assignment : before) add(assignment.file);
  add(config.network.file);
  return files;
}

}  // namespace

absl::Status ConfigureScenario(std::vector<Assignment> settings, uint32_t hosts,
                               const std::vector<std::string>& plugins, Scenario& scenario) {
  // Without an origin it counts as a default, and yields to a topology of fixed size.
  settings.insert(settings.begin(),
                  {"network.hosts", absl::StrCat(std::clamp(hosts, 1U, kMaxHosts)), ""});
  uint32_t format = kFormat;
  const auto bind = [&](Schema& schema) { BindScenarioKeys(schema, scenario, format); };
  FAUXNIC_ASSIGN_OR_RETURN(scenario.config, MakeConfig(settings, bind, plugins));
  if (scenario.duration && scenario.warmup >= *scenario.duration) {
    const auto last = std::find_if(settings.rbegin(), settings.rend(), [](const Assignment& given) {
      return given.key == "warmup" || given.key == "duration";
    });
    return RefuseAt(last->origin, absl::StrCat("the warmup of ", FormatTime(scenario.warmup),
                                               " must be shorter than the duration of ",
                                               FormatTime(*scenario.duration)));
  }
  const Time asked = std::exchange(scenario.ack_timeout, kShortestAckTimeout);
  while (scenario.ack_timeout < asked) scenario.ack_timeout *= 2;

  Schema own;
  bind(own);
  scenario.settings = own.values();
  return absl::OkStatus();
}

absl::StatusOr<Scenario> LoadScenario(const std::string& path,
                                      const std::vector<Assignment>& before,
                                      const std::vector<Assignment>& after,
                                      const std::vector<std::string>& plugins) {
  FAUXNIC_ASSIGN_OR_RETURN(std::vector<Assignment> assignments, ReadTomlFile(path));
  assignments.insert(assignments.begin(), before.begin(), before.end());
  assignments.insert(assignments.end(), after.begin(), after.end());
  FAUXNIC_RETURN_IF_ERROR(CheckFormat(assignments));
  FAUXNIC_ASSIGN_OR_RETURN(const Document document, SortIntoEntries(assignments));
  FAUXNIC_RETURN_IF_ERROR(CheckPlacement(document.entries));
  FAUXNIC_RETURN_IF_ERROR(CheckPlacement(document.groups));

  Workloads workloads;
  uint32_t hosts = 0;
  for (const Entry& entry : document.entries) {
    FAUXNIC_ASSIGN_OR_RETURN(workloads.emplace_back(), MakeWorkload(entry));
    FAUXNIC_ASSIGN_OR_RETURN(const uint32_t needed, workloads.back()->Read());
    hosts = std::max(hosts, needed);
  }

  Scenario scenario;
  FAUXNIC_RETURN_IF_ERROR(ConfigureScenario(document.settings, hosts, plugins, scenario));
  FAUXNIC_RETURN_IF_ERROR(RefuseLiveKeys(document.settings));
  FAUXNIC_RETURN_IF_ERROR(AddGroups(document.groups, scenario));
  scenario.input_files = SettingFiles(path, before, scenario.config);
  FAUXNIC_ASSIGN_OR_RETURN(const std::vector<size_t> ends, Expand(workloads, scenario));
  if (workloads.empty())
    return RefuseAt(path, "there are no flows; add a [[flow]] or a [[workload]]");
  if (scenario.flows.empty() && scenario.traces.empty())
    return workloads.back()->Refuse("gives no flows, and the scenario has no others");
  FAUXNIC_RETURN_IF_ERROR(CheckNames(workloads, ends, scenario));
  FAUXNIC_RETURN_IF_ERROR(CheckQueuePairs(workloads, ends, scenario));
  return scenario;
}

}  // namespace fauxnic
