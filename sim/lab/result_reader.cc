#include "sim/lab/result_reader.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <utility>

#include <absl/strings/str_cat.h>
#include <nlohmann/json.hpp>

#include "core/quantity.h"
#include "sim/lab/flow_tally.h"

namespace fauxnic {
namespace {

using Json = nlohmann::json;

constexpr int kNewestFormat = 1;
constexpr int kDeepest = 32;

// The parser's callback can stop it only by throwing. None of these leaves this file.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn]] void RefuseAsNoResult(const std::string& why) {
  throw Refusal("is not a result of fauxnic: " + why);
}

// Null if it is missing, as any key may be from an older result.
const Json& Member(const Json& object, const char* key, bool (Json::*has_type)() const noexcept,
                   const char* type) {
  static const Json missing;
  const auto member = object.find(key);
  if (member == object.end() || member->is_null()) return missing;
  if (!((*member).*has_type)()) RefuseAsNoResult(absl::StrCat("\"", key, "\" is not ", type));
  return *member;
}

const Json& Object(const Json& object, const char* key) {
  return Member(object, key, &Json::is_object, "an object");
}

const Json& List(const Json& object, const char* key) {
  return Member(object, key, &Json::is_array, "a list");
}

Figure Number(const Json& object, const char* key) {
  const Json& number = Member(object, key, &Json::is_number, "a number");
  return number.is_null() ? std::nullopt : Figure(number.get<double>());
}

std::string Text(const Json& object, const char* key) {
  const Json& text = Member(object, key, &Json::is_string, "text");
  return text.is_null() ? "" : text.get<std::string>();
}

std::string AsText(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_number_float() ? FormatNumber(value.get<double>()) : value.dump();
}

Figure Nanoseconds(const Json& config, const char* key) {
  const absl::StatusOr<Time> time = ParseTime(Text(config, key));
  return time.ok() ? Figure(InNanoseconds(*time)) : std::nullopt;
}

void CheckFormat(const Json& format) {
  if (format == kNewestFormat) return;
  if (!format.is_number() || format < kNewestFormat) RefuseAsNoResult("its \"format\" is unknown");
  throw Refusal(absl::StrCat("has format ", format.dump(), ", and this release reads only format ",
                             kNewestFormat, "; use a newer fauxnic"));
}

FlowFigures FlowOf(const Json& flow) {
  const Json& pacing = Object(flow, "pacing");
  FlowFigures figures = {.finished = Text(flow, "status") == "complete",
                         .bytes = Number(flow, "bytes").value_or(0),
                         .messages = Number(flow, "messages").value_or(0),
                         .goodput_gbps = Number(flow, "goodput_gbps").value_or(0),
                         .start_ns = Number(flow, "start_ns"),
                         .fct_ns = Number(flow, "fct_ns"),
                         .slowdown = Number(flow, "slowdown"),
                         .limit_gbps = Number(pacing, "limit_gbps"),
                         .rate_error = Number(pacing, "rate_error"),
                         .mean_delay_ns = {}};
  const Json& breakdown = Object(flow, "latency_breakdown_ns");
  std::ranges::transform(kDelayNames, figures.mean_delay_ns.begin(), [&](std::string_view cause) {
    return Number(breakdown, std::string(cause).c_str());
  });
  return figures;
}

// Returns all of the file but its flows, which go to `tally`.
Json Parse(std::istream& file, FlowTally& tally) {
  using Event = Json::parse_event_t;
  std::string section;
  return Json::parse(file, [&](int depth, Event event, Json& parsed) {
    if (depth == 0 && event == Event::array_start) RefuseAsNoResult("it is a list");
    if (depth > kDeepest) RefuseAsNoResult("it is nested too deeply");
    if (depth == 1 && event == Event::key) section = parsed.get<std::string>();
    // At once, since a newer format's flows may look like damage.
    if (depth == 1 && event == Event::value && section == "format") CheckFormat(parsed);
    if (depth < 2 || section != "flows") return true;
    if (depth == 2 && event != Event::object_start) {
      if (event != Event::object_end) RefuseAsNoResult("\"flows\" is not a list of objects");
      tally.Add(FlowOf(parsed));
      return false;
    }
    // The counters are half of a flow, and not needed.
    return event != Event::key || !parsed.get_ref<const std::string&>().ends_with("counters");
  });
}

Distribution DistributionOf(const Json& distributions, const char* key) {
  const Json& json = Object(distributions, key);
  Distribution distribution = {.count = Number(json, "count").value_or(0), .points = {}};
  for (const Json& pair : List(json, "points")) {
    if (!pair.is_array() || pair.size() != 2 || !pair[0].is_number() || !pair[1].is_number()) {
      RefuseAsNoResult(absl::StrCat("a point of \"", key, "\" is not two numbers"));
    }
    distribution.points.push_back({pair[0].get<double>(), pair[1].get<double>()});
  }
  if (!std::ranges::is_sorted(distribution.points, {}, &Distribution::Point::fraction)) {
    RefuseAsNoResult(absl::StrCat("the points of \"", key, "\" are out of order"));
  }
  return distribution;
}

StoredTimeline::Series SeriesOf(const Json& object, const char* key) {
  StoredTimeline::Series series;
  for (const Json& sample : List(object, key)) {
    if (!sample.is_null() && !sample.is_number()) {
      RefuseAsNoResult(absl::StrCat("a sample of \"", key, "\" is not a number"));
    }
    series.push_back(sample.is_null() ? std::nullopt : Figure(sample.get<double>()));
  }
  return series;
}

StoredTimeline TimelineOf(const Json& json) {
  StoredTimeline timeline = {.interval_ns = Number(json, "interval_ns").value_or(0),
                             .goodput_gbps = SeriesOf(json, "goodput_gbps"),
                             .longest_queue_bytes = SeriesOf(json, "longest_queue_bytes"),
                             .paused_links = SeriesOf(json, "paused_links"),
                             .fairness = SeriesOf(json, "fairness"),
                             .flows = {}};
  for (const Json& flow : List(json, "flows")) {
    timeline.flows.push_back({Text(flow, "name"), SeriesOf(flow, "goodput_gbps")});
  }
  return timeline;
}

// An entry of a list goes by its name, as in "flow.bulk.size".
void Flatten(const Json& json, const std::string& key,
             std::map<std::string, std::string>& settings) {
  if (!json.is_structured()) {
    settings[key] = AsText(json);
    return;
  }
  for (const auto& item : json.items()) {
    Json value = item.value();
    std::string name = item.key();
    if (json.is_array() && value.contains("name")) {
      name = AsText(value["name"]);
      value.erase("name");
    }
    Flatten(value, key.empty() ? name : absl::StrCat(key, ".", name), settings);
  }
}

Headline HeadlineOf(const Json& result, const Figures& figures) {
  const Json& totals = Object(result, "totals");
  const Json& pacing = Object(result, "pacing");
  const StoredTimeline::Series& queues = figures.timeline.longest_queue_bytes;
  const Figure cycles = Number(pacing, "cycles");
  const double decisions = Number(pacing, "decisions").value_or(0);
  Headline headline;
  headline.latency_p50_ns = figures.latency_ns.Percentile(0.5);
  headline.latency_p99_ns = figures.latency_ns.Percentile(0.99);
  headline.fairness = Number(result, "fairness");
  if (!queues.empty()) headline.longest_queue_bytes = std::ranges::max(queues);
  headline.pfc_pause_ns = Number(totals, "pfc_pause_ns");
  headline.pfc_pauses = Number(totals, "pfc_pauses");
  headline.drops = Number(totals, "drops");
  headline.retransmits = Number(totals, "retransmits");
  headline.ecn_marks = Number(totals, "ecn_marks");
  headline.cnps = Number(totals, "cnps");
  // With their signs, the errors of two seeds could cancel.
  if (const Figure error = Number(pacing, "worst_rate_error")) {
    headline.worst_rate_error = std::abs(*error);
  }
  headline.lateness_p99_ns = Number(Object(pacing, "lateness_ns"), "p99");
  headline.largest_burst_bytes = Number(pacing, "largest_burst_bytes");
  if (cycles && decisions > 0) headline.cycles_per_decision = *cycles / decisions;
  headline.scheduler_state_bytes = Number(pacing, "state_bytes");
  headline.context_state_bytes = Number(totals, "context_state_bytes");
  headline.context_cache_misses = Number(totals, "context_cache_misses");
  headline.sim_time_ns = Number(result, "sim_time_ns");
  return headline;
}

Figures Reduce(std::istream& file) {
  FlowTally tally;
  const Json result = Parse(file, tally);
  for (const char* key : {"format", "outcome", "seed", "totals", "flows"}) {
    if (!result.contains(key)) RefuseAsNoResult(absl::StrCat("it has no \"", key, "\""));
  }
  CheckFormat(result["format"]);
  if (!result["flows"].is_array()) RefuseAsNoResult("\"flows\" is not a list of objects");
  if (!result["seed"].is_number_unsigned()) RefuseAsNoResult("\"seed\" is not a whole number");

  Figures figures;
  figures.outcome = Text(result, "outcome");
  figures.digest = Text(result, "digest");
  figures.seed = result["seed"].get<uint64_t>();
  for (const Json& word : List(result, "command")) figures.command.push_back(AsText(word));
  const Json& config = Object(result, "config");
  if (!config.is_null()) Flatten(config, "", figures.settings);
  figures.settings.erase("seed");
  figures.settings["version"] = Text(result, "version");

  const Json& distributions = Object(result, "distributions");
  figures.latency_ns = DistributionOf(distributions, "latency_ns");
  figures.gap_ns = DistributionOf(distributions, "gap_ns");
  figures.train_bytes = DistributionOf(distributions, "train_bytes");
  figures.lateness_ns = DistributionOf(distributions, "lateness_ns");
  figures.timeline = TimelineOf(Object(result, "timeline"));
  figures.headline = HeadlineOf(result, figures);

  const Figure duration = Nanoseconds(config, "duration");
  const Figure end_ns =
      duration && figures.outcome == "complete" ? duration : figures.headline.sim_time_ns;
  std::move(tally).Finish(Nanoseconds(config, "warmup").value_or(0), end_ns.value_or(0), figures);
  return figures;
}

}  // namespace

absl::StatusOr<Figures> ReadResult(const std::string& path) {
  const auto unreadable = [&](const std::string& why) {
    return absl::NotFoundError(absl::StrCat("cannot read ", path, ": ", why));
  };
  const auto bad = [&](const std::string& why) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": ", why));
  };
  std::ifstream file(path, std::ios::binary);
  if (!file) return unreadable(std::strerror(errno));
  try {
    const int first = file.rdbuf()->sgetc();
    if (first == EOF) return bad("is empty; its run was killed, or hasn't ended");
    if (first == 0xff || first == 0xfe) return bad("is UTF-16; save it as UTF-8");
    return Reduce(file);
  } catch (const Refusal& refusal) {
    return bad(refusal.what());
  } catch (const Json::parse_error& error) {
    if (file.eof()) return bad("is cut short; its run was killed, or the disk was full");
    return bad(absl::StrCat("is not a result of fauxnic: it is not JSON at byte ", error.byte));
  } catch (const Json::out_of_range&) {
    return bad("is not a result of fauxnic: a number is out of range");
  } catch (const std::ios::failure& failure) {
    return unreadable(failure.code().message());
  }
}

}  // namespace fauxnic
