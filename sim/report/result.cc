#include "sim/report/result.h"

#include <algorithm>
#include <variant>

#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include "nic_model/contexts.h"

namespace fauxnic {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;
constexpr double kPicosecondsPerNs = 1000;

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json OrNull(std::optional<Time> time) { return time ? Json(InNanoseconds(*time)) : Json(); }

Json ToJson(const QpCounters& counters) {
  Json named;
  for (const auto& [name, count] : NamedCounters(counters)) named[std::string(name)] = count;
  return named;
}

Json ToJson(const LatencyHistogram& latency) {
  const auto at = [&](double fraction) {
    return latency.count() > 0 ? Json(InNanoseconds(latency.Percentile(fraction))) : Json();
  };
  return {{"p50", at(0.5)}, {"p99", at(0.99)}, {"p999", at(0.999)}, {"max", at(1)}};
}

Json PacingOf(const FlowRecord& sender) {
  const PacingMeter& meter = sender.pacing;
  if (!meter.was_paced()) return {};
  const auto at = [&](double fraction) {
    return InNanoseconds(meter.lateness().Percentile(fraction));
  };
  return {{"limit_gbps", sender.limit ? Json(InGbps(*sender.limit)) : Json()},
          {"rate_error", OrNull(meter.RateError())},
          {"lateness_ns", {{"p50", at(0.5)}, {"p99", at(0.99)}, {"max", at(1)}}},
          {"largest_burst_bytes", meter.largest_burst()}};
}

Json PacingOf(const Report& report) {
  const Histogram& lateness = report.statistics.spacing().lateness;
  const auto at = [&](double fraction) {
    return InNanoseconds(Time(lateness.Percentile(fraction)));
  };
  const PacingExtremes extremes = ExtremesOf(report.flows);
  return {
      {"decisions", report.pacer.decisions},
      {"cycles", report.pacer.cycles},
      {"state_bytes", report.pacer.state_bytes},
      {"worst_rate_error", OrNull(extremes.rate_error)},
      {"lateness_ns",
       lateness.count() > 0 ? Json{{"p50", at(0.5)}, {"p99", at(0.99)}, {"max", at(1)}} : Json()},
      {"largest_burst_bytes", OrNull(extremes.burst)}};
}

Json ToJson(const FlowReport& flow) {
  const FlowRecord& record = *flow.record;
  Json json;
  json["name"] = flow.name;
  json["src"] = flow.source;
  json["dst"] = OrNull(flow.destination);
  json["qp"] = record.qp.serial != 0 ? Json(record.qp.number) : Json();
  json["service"] = record.qp.serial != 0 ? Json(record.service) : Json();
  json["status"] = kFlowStatusNames[static_cast<size_t>(flow.status)];
  json["error"] = OrNull(flow.ErrorName());
  json["bytes"] = record.succeeded_bytes;
  json["messages"] = record.succeeded;
  json["start_ns"] = OrNull(flow.start);
  json["fct_ns"] = OrNull(flow.completion_time);
  json["ideal_fct_ns"] = OrNull(flow.ideal_completion_time);
  json["slowdown"] = OrNull(flow.Slowdown());
  json["latency_ns"] = ToJson(record.latency);
  if (flow.one_way != nullptr) json["one_way_ns"] = ToJson(*flow.one_way);
  Json& breakdown = json["latency_breakdown_ns"];
  for (size_t cause = 0; cause < kDelayNames.size(); ++cause) {
    breakdown[std::string(kDelayNames[cause])] = OrNull(flow.MeanDelayNs(cause));
  }
  json["goodput_gbps"] = flow.GbpsOf(record.delivered);
  json["wire_gbps"] = flow.GbpsOf(record.wire);
  json["pacing"] = PacingOf(flow.sender());
  json["counters"] = ToJson(record.counters);
  if (flow.peer != nullptr) json["peer_counters"] = ToJson(flow.peer->counters);
  return json;
}

// The histogram counts `per_unit` for each unit of the result.
Json DistributionOf(const Histogram& histogram, double per_unit) {
  Json points = Json::array();
  for (const auto& [value, fraction] : histogram.Distribution()) {
    points.push_back({static_cast<double>(value) / per_unit, fraction});
  }
  return {{"count", histogram.count()}, {"points", points}};
}

Json TimelineOf(const Timeline& timeline, const std::vector<FlowReport>& flows) {
  Json fairness = Json::array();
  for (const std::optional<double> index : timeline.fairness) fairness.push_back(OrNull(index));
  Json by_flow = Json::array();
  for (const std::vector<double>& goodput : timeline.goodput_gbps_by_flow) {
    by_flow.push_back({{"name", flows[by_flow.size()].name}, {"goodput_gbps", goodput}});
  }
  return {{"interval_ns", InNanoseconds(timeline.interval)},
          {"goodput_gbps", timeline.goodput_gbps},
          {"longest_queue_bytes", timeline.longest_queue_bytes},
          {"paused_links", timeline.paused_links},
          {"fairness", fairness},
          {"flows", by_flow}};
}

Json TotalsOf(const Report& report) {
  const Statistics::Totals& totals = report.statistics.totals();
  const Time end = report.timeline ? report.timeline->end : report.statistics.last_completion();
  Json drops_by_reason = Json::object();
  for (size_t reason = 0; reason < kDropReasonNames.size(); ++reason) {
    const uint64_t count = totals.drops_by_reason[reason];
    if (count > 0) drops_by_reason[std::string(kDropReasonNames[reason])] = count;
  }
  return {{"data_packets", totals.data_packets},
          {"drops", totals.drops},
          {"drops_by_reason", drops_by_reason},
          {"retransmits", totals.retransmits},
          {"ecn_marks", totals.ecn_marks},
          {"cnps", totals.cnps},
          {"pfc_pauses", totals.pfc_pauses},
          {"pfc_pause_ns", report.statistics.pause_clock().NanosecondsBy(end)},
          {"contexts", report.most_contexts},
          {"context_state_bytes", report.most_contexts * kContextSize},
          {"context_cache_misses", totals.context_misses},
          {"translation_cache_misses", totals.translation_misses},
          {"page_faults", totals.page_faults}};
}

Json ToJson(const Schema::Values& settings) {
  Json tables;
  for (auto [key, value] : settings) {
    std::ranges::replace(key, '.', '/');
    tables[Json::json_pointer("/" + key)] =
        std::visit([](const auto& held) { return Json(held); }, value);
  }
  return tables;
}

Json ToJson(const Finding& finding) {
  Json stacks = Json::array();
  for (const auto& [title, frames] : finding.stacks)
    stacks.push_back({{"title", title}, {"frames", frames}});
  return {{"kind", finding.kind}, {"note", finding.note},       {"host", finding.host},
          {"pid", finding.pid},   {"message", finding.message}, {"stacks", stacks}};
}

// An argument need not be UTF-8, but JSON must.
std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

absl::Status WriteResult(const Report& report, const OutputFile& file) {
  const Statistics& statistics = report.statistics;
  Json head = {{"format", kFormat},
               {"version", FAUXNIC_VERSION},
               {"command", report.command},
               {"seed", report.seed},
               {"outcome", kOutcomeNames[static_cast<size_t>(report.outcome)]},
               {"digest", absl::StrFormat("%016x", statistics.digest())},
               {"sim_time_ns", InNanoseconds(statistics.last_completion())},
               {"totals", TotalsOf(report)},
               {"fairness", OrNull(report.fairness)},
               {"pacing", PacingOf(report)},
               {"stuck_ports", Json::array()},
               {"config", ToJson(report.settings)}};
  if (!report.divergences.empty()) head["divergences"] = report.divergences;
  for (const FaultTally& tally : report.faults) {
    head["faults"].push_back(
        {{"fault", tally.fault}, {"fired", tally.fired}, {"occasions", tally.occasions}});
  }
  if (report.findings) {
    head["findings"] = Json::array();
    for (const Finding& finding : *report.findings) head["findings"].push_back(ToJson(finding));
  }
  for (const StuckPort& port : report.stuck_ports) {
    head["stuck_ports"].push_back(
        {{"port", port.name}, {"priority", port.priority}, {"bytes", port.bytes}});
  }

  // A million flows are too many to hold as JSON, so they follow one by one, a line each.
  const std::string text = Dump(head, 2);
  TextWriter out(file);
  out.Append(std::string_view(text).substr(0, text.rfind('\n')));
  // An indented array would take a line for each number.
  const auto append_line = [&](const char* key, const Json& value) {
    out.Append(absl::StrFormat(",\n  \"%s\": %s", key, Dump(value, -1)));
  };
  append_line("distributions",
              {{"latency_ns", DistributionOf(statistics.latencies(), kPicosecondsPerNs)},
               {"gap_ns", DistributionOf(statistics.spacing().gaps, kPicosecondsPerNs)},
               {"train_bytes", DistributionOf(statistics.spacing().train_bytes, 1)},
               {"lateness_ns", DistributionOf(statistics.spacing().lateness, kPicosecondsPerNs)}});
  if (report.timeline) append_line("timeline", TimelineOf(*report.timeline, report.flows));
  out.Append(",\n  \"flows\": [");
  for (const FlowReport& flow : report.flows) {
    out.Append(&flow == report.flows.data() ? "\n    " : ",\n    ");
    out.Append(Dump(ToJson(flow), -1));
  }
  out.Append("\n  ]\n}\n");
  return out.Flush();
}

}  // namespace fauxnic
