#include "sim/scenario/traces.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "sim/replay/survey.h"
#include "sim/scenario/loader.h"
#include "sim/scenario/pacing_keys.h"
#include "sim/scenario/workload.h"

namespace fauxnic {
namespace {

constexpr const char* kAsRecorded = "recorded";

absl::StatusOr<Rate> ParseLimitOrNone(const std::string& text) {
  return text == kNone ? Rate() : ParseLimit(text);
}

// What a trace needs of the fabric.
absl::Status Admit(const TraceSpec& trace, Scenario& scenario) {
  const replay::Survey& survey = *trace.survey;
  const replay::Options& options = trace.options;
  Config& config = scenario.config;
  const std::string& name = survey.file->name();
  if (survey.hosts_needed > config.topology.hosts) {
    return absl::InvalidArgumentError(absl::StrCat(name, " needs ", survey.hosts_needed,
                                                   " hosts, and the network has ",
                                                   config.topology.hosts));
  }
  bool limited = options.limit ? *options.limit != Rate() : survey.has_limits;
  for (const auto& [flow, limit] : options.limits) limited = limited || limit != Rate();
  if (limited && !config.pacing.policies.holds_rates) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " has rate limits, and the scheduler ", std::string(config.pacing.scheduler_name()),
        " does no pacing; choose another with pacing.scheduler, or set rate_limit to \"none\""));
  }
  if (survey.has_jetties && (options.limit.value_or(Rate()) != Rate() || !options.limits.empty())) {
    return absl::InvalidArgumentError(name + " has jetties, and a replay can't limit their rates");
  }
  if (survey.warning) config.warnings.push_back(*survey.warning);
  scenario.traces.emplace_back(trace).path = name;
  return absl::OkStatus();
}

class TraceWorkload final : public Workload {
 public:
  explicit TraceWorkload(const Entry& entry) : Workload(entry, Sizing::kTraced) {
    schema().Path("file", path_);
    schema().Choice("timing", trace_.options.timing, replay::kTimingNames);
    schema().Choice("errors", trace_.options.errors, replay::kErrorsNames);
    schema().Duration("start", start_, 0s, kLongestScenario);
    schema().Text("rate_limit", limit_);
  }

 private:
  absl::StatusOr<uint32_t> ReadOwn() override {
    FAUXNIC_RETURN_IF_ERROR(Require("file", "the path of the trace"));
    trace_.prefix = entry().name + ".";
    trace_.options.start = start_;
    if (limit_ != kAsRecorded) {
      const absl::StatusOr<Rate> limit = ParseLimitOrNone(limit_);
      if (!limit.ok()) return schema().Refuse("rate_limit", std::string(limit.status().message()));
      trace_.options.limit = *limit;
    }
    const auto file = trace::File::Open(path_ == "-" ? "./-" : path_);
    if (!file.ok()) return schema().Refuse("file", std::string(file.status().message()));
    FAUXNIC_ASSIGN_OR_RETURN(trace_.survey, replay::Survey::Of(*file));
    return trace_.survey->hosts_needed;
  }

  absl::StatusOr<uint64_t> PlanOwn(const Scenario& /*scenario*/) override { return 0; }

  absl::Status AddFlows(Scenario& scenario) override {
    const absl::Status status = Admit(trace_, scenario);
    return status.ok() ? status : Refuse(std::string(status.message()));
  }

  std::string path_;
  Time start_{};
  std::string limit_ = kAsRecorded;
  TraceSpec trace_;
};

// Returns false unless the key is "rate_limit" or "flow.NAME.rate_limit".
absl::StatusOr<bool> TakeLimit(const Assignment& given, TraceSpec& trace) {
  constexpr std::string_view kKey = "rate_limit";
  constexpr std::string_view kTable = "flow.";
  const auto refuse = [&](const std::string& why) {
    return absl::InvalidArgumentError(absl::StrCat(given.origin, ": ", given.key, ": ", why));
  };
  const std::string first = given.key.substr(0, given.key.find('.'));
  if (first != kKey && first != "flow" && first != "workload" && first != "group") return false;
  const size_t last_dot = given.key.rfind('.');
  const bool named =
      first == "flow" && last_dot > kTable.size() && given.key.substr(last_dot + 1) == kKey;
  if (given.key != kKey && !named) {
    return refuse(
        "a replay takes only rate_limit and flow.NAME.rate_limit; for more, make the trace a "
        "scenario's workload");
  }
  const absl::StatusOr<Rate> limit = ParseLimitOrNone(given.value);
  if (!limit.ok()) return refuse(std::string(limit.status().message()));
  if (!named) {
    trace.options.limit = *limit;
    return true;
  }

  // As in a scenario, the name of an entry reaches all its numbered flows.
  const std::string name = given.key.substr(kTable.size(), last_dot - kTable.size());
  const std::set<std::string>& names = trace.survey->flow_names;
  bool found = false;
  for (auto next = names.lower_bound(name); next != names.end() && next->starts_with(name);
       ++next) {
    if (next->size() > name.size() && (*next)[name.size()] != '.') continue;
    trace.options.limits[*next] = *limit;
    found = true;
  }
  if (found) return true;
  if (names.empty()) return refuse("the trace has no queue pairs");
  return refuse(absl::StrCat("the trace has no such flow; did you mean \"",
                             NearestSpelling(name, {names.begin(), names.end()}), "\"?"));
}

}  // namespace

std::unique_ptr<Workload> MakeTraceWorkload(const Entry& entry) {
  return std::make_unique<TraceWorkload>(entry);
}

absl::StatusOr<Scenario> ScenarioOfTrace(std::shared_ptr<const replay::Survey> survey,
                                         const replay::Options& options,
                                         const std::vector<Assignment>& before,
                                         const std::vector<Assignment>& after,
                                         const std::vector<std::string>& plugins) {
  TraceSpec trace = {.path = "", .prefix = "", .survey = std::move(survey), .options = options};
  const std::string origin = trace.survey->file->name() + ":1";
  std::vector<Assignment> settings;
  uint32_t hosts = trace.survey->hosts_needed;
  for (const auto& [key, value] : trace.survey->header.settings) {
    // A peer that wasn't recorded may need a host more.
    if (key == "network.hosts") {
      hosts =
          std::max<uint64_t>(hosts, std::min<uint64_t>(ParseCount(value).value_or(0), kMaxHosts));
    } else {
      settings.push_back({key, value, origin});
    }
  }
  for (const std::vector<Assignment>* const list : {&before, &after}) {
    for (const Assignment& given : *list) {
      FAUXNIC_ASSIGN_OR_RETURN(const bool taken, TakeLimit(given, trace));
      if (!taken) settings.push_back(given);
    }
  }
  Scenario scenario;
  FAUXNIC_RETURN_IF_ERROR(ConfigureScenario(settings, hosts, plugins, scenario));
  for (const Assignment& given : settings) {
    if (given.key != "ack_timeout" && given.key != "retries") continue;
    return absl::InvalidArgumentError(
        absl::StrCat(given.origin, ": ", given.key,
                     " can't apply to a trace, whose queue pairs have their own"));
  }
  FAUXNIC_RETURN_IF_ERROR(Admit(trace, scenario));
  return scenario;
}

}  // namespace fauxnic
