#include "sim/lab/page_data.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include "sim/lab/comparison.h"
#include "sim/lab/labels.h"

namespace fauxnic {
namespace {

using Json = nlohmann::json;

constexpr int kPageFormat = 1;
constexpr size_t kMostSettings = 200;

// No chart shows more than five digits, and the rest would treble the page.
Json Rounded(Figure figure) {
  if (!figure) return nullptr;
  return std::strtod(absl::StrFormat("%.5g", *figure).c_str(), nullptr);
}

Json ToJson(const StoredTimeline::Series& series) {
  Json json = Json::array();
  for (const Figure& sample : series) json.push_back(Rounded(sample));
  return json;
}

Json ToJson(const std::optional<Estimate>& estimate) {
  if (!estimate) return nullptr;
  return {{"mean", Rounded(estimate->mean)}, {"margin", Rounded(estimate->margin)}};
}

Json Pooled(const RunGroup& group, Distribution Figures::* distribution) {
  std::vector<const Distribution*> parts(group.results.size());
  std::ranges::transform(group.results, parts.begin(),
                         [&](const Figures* result) { return &(result->*distribution); });
  const Distribution pooled = Pool(parts);
  Json points = Json::array();
  for (const auto& [value, fraction] : pooled.points) {
    points.push_back(Json::array({Rounded(value), fraction}));
  }
  return points;
}

Json SlowdownBySize(const RunGroup& group) {
  std::map<int, uint64_t> flows;
  for (const Figures* result : group.results) {
    for (const auto& [place, sized] : result->by_size) flows[place] += sized.flows;
  }
  Json classes = Json::array();
  for (const auto& [place, count] : flows) {
    const auto mean = [&, place = place](double SizeClass::* figure) {
      return ToJson(group.Mean([&](const Figures& result) {
        const auto sized = result.by_size.find(place);
        return sized != result.by_size.end() ? Figure(sized->second.*figure) : std::nullopt;
      }));
    };
    classes.push_back({{"flows", count},
                       {"bytes", mean(&SizeClass::mean_bytes)["mean"]},
                       {"p50", mean(&SizeClass::slowdown_p50)},
                       {"p99", mean(&SizeClass::slowdown_p99)}});
  }
  return classes;
}

Json RateErrors(const RunGroup& group) {
  std::map<int, LimitClass> classes;
  for (const Figures* result : group.results) {
    for (const auto& [place, limited] : result->by_limit) {
      LimitClass& pooled = classes.try_emplace(place, limited).first->second;
      pooled.Add(limited.slowest);
      pooled.Add(limited.fastest);
    }
  }
  std::set<std::pair<double, double>> flows;
  for (const auto& [place, limited] : classes) {
    for (const auto& [limit, error] : {limited.slowest, limited.fastest}) {
      flows.emplace(limit, error);
    }
  }
  return flows;
}

Json Breakdown(const RunGroup& group) {
  Json means;
  for (size_t cause = 0; cause < kDelayNames.size(); ++cause) {
    means[std::string(kDelayNames[cause])] =
        ToJson(group.Mean([&](const Figures& result) { return result.mean_delay_ns[cause]; }));
  }
  return means;
}

// A mean over seeds would smooth away the swings that these charts are for, so this is of one run.
Json FirstTimeline(const RunGroup& group) {
  for (const Figures* result : group.results) {
    const StoredTimeline& timeline = result->timeline;
    if (timeline.interval_ns <= 0) continue;
    Json flows = Json::array();
    for (const StoredTimeline::Flow& flow : timeline.flows) {
      flows.push_back({{"name", flow.name}, {"goodput_gbps", ToJson(flow.goodput_gbps)}});
    }
    return {{"interval_ns", timeline.interval_ns},
            {"goodput_gbps", ToJson(timeline.goodput_gbps)},
            {"longest_queue_bytes", ToJson(timeline.longest_queue_bytes)},
            {"paused_links", ToJson(timeline.paused_links)},
            {"fairness", ToJson(timeline.fairness)},
            {"flows", flows}};
  }
  return nullptr;
}

Json ToJson(const RunGroup& group) {
  Json runs = Json::array();
  for (const Study::Run* run : group.runs) {
    // JavaScript's numbers can't hold every seed.
    runs.push_back({{"seed", absl::StrCat(run->seed)},
                    {"file", run->file},
                    {"outcome", run->outcome()},
                    {"digest", run->figures.ok() ? run->figures->digest : ""},
                    {"error", std::string(run->figures.status().message())}});
  }
  return {{"values", group.values},
          {"outcome", group.Outcomes()},
          {"runs", runs},
          {"slowdown", SlowdownBySize(group)},
          {"rate_errors", RateErrors(group)},
          {"breakdown_ns", Breakdown(group)},
          {"latency_ns", Pooled(group, &Figures::latency_ns)},
          {"gap_ns", Pooled(group, &Figures::gap_ns)},
          {"train_bytes", Pooled(group, &Figures::train_bytes)},
          {"lateness_ns", Pooled(group, &Figures::lateness_ns)},
          {"timeline", FirstTimeline(group)}};
}

Json ToJson(const ComparisonColumn& column) {
  Json cells = Json::array();
  for (const ComparisonColumn::Cell& cell : column.cells) {
    cells.push_back({{"estimate", ToJson(cell.estimate)},
                     {"mean", cell.mean},
                     {"margin", cell.margin},
                     {"partial", cell.partial}});
  }
  return {{"key", column.metric->key},       {"name", column.metric->name},
          {"detail", column.metric->detail}, {"unit", column.unit},
          {"all_zero", column.AllZero()},    {"cells", cells}};
}

Json Differences(const std::vector<RunGroup>& groups) {
  std::vector<const Settings*> settings;
  for (const RunGroup& group : groups) {
    if (!group.results.empty()) settings.push_back(&group.results.front()->settings);
  }
  std::vector<std::string> keys = KeysThatDiffer(settings);
  const size_t count = keys.size();
  keys.resize(std::min(count, kMostSettings));
  Json rows = Json::array();
  for (const std::string& key : keys) {
    Json values = Json::array();
    for (const RunGroup& group : groups) {
      values.push_back(group.results.empty() ? "" : ValueOf(group.results.front()->settings, key));
    }
    rows.push_back({{"key", key}, {"values", values}});
  }
  return {{"count", count}, {"rows", rows}};
}

}  // namespace

std::string PageData(const Study& study) {
  const std::vector<RunGroup> groups = GroupsOf(study);
  Json data = {{"format", kPageFormat},
               {"version", FAUXNIC_VERSION},
               {"title", study.title},
               {"keys", study.keys},
               {"groups", Json::array()},
               {"columns", Json::array()},
               {"differences", Differences(groups)}};
  for (const RunGroup& group : groups) data["groups"].push_back(ToJson(group));
  for (const ComparisonColumn& column : Compare(groups)) data["columns"].push_back(ToJson(column));
  // Users' text need not be UTF-8, but JSON must.
  return data.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace fauxnic
