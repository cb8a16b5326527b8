#include "sim/report/result.h"

#include <algorithm>
#include <variant>

#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

namespace fauxnic {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

Json ToJson(const QpCounters& counters) {
  return {{"packets_sent", counters.packets_sent},
          {"packets_received", counters.packets_received},
          {"wire_bytes_sent", counters.wire_bytes_sent},
          {"data_packets_sent", counters.data_packets_sent},
          {"retransmits", counters.retransmits},
          {"timeouts", counters.timeouts},
          {"naks_received", counters.naks_received},
          {"rnr_naks_received", counters.rnr_naks_received},
          {"implied_naks", counters.implied_naks},
          {"requests_executed", counters.requests_executed},
          {"acks_sent", counters.acks_sent},
          {"naks_sent", counters.naks_sent},
          {"rnr_naks_sent", counters.rnr_naks_sent},
          {"duplicate_requests", counters.duplicate_requests},
          {"out_of_sequence", counters.out_of_sequence},
          {"error_completions", counters.error_completions}};
}

Json ToJson(const LatencyHistogram& latency) {
  const auto at = [&](double fraction) {
    return latency.count() > 0 ? Json(InNanoseconds(latency.Percentile(fraction))) : Json();
  };
  return {{"p50", at(0.5)}, {"p99", at(0.99)}, {"p999", at(0.999)}, {"max", at(1)}};
}

std::string_view StatusOf(const FlowRecord& flow) {
  if (flow.first_error != WorkStatus::kSuccess) return "failed";
  if (flow.posted == 0) return "idle";
  return flow.latency.count() == flow.posted ? "complete" : "unfinished";
}

Json ToJson(const FlowRecord& flow) {
  const double duration_ns = InNanoseconds(flow.last_completion - flow.first_post);
  const auto gbps = [&](uint64_t bytes) {
    return flow.latency.count() > 0 ? static_cast<double>(bytes) * 8 / duration_ns : 0.0;
  };
  return {
      {"name", absl::StrFormat("host%d/qp%#x", flow.qp.host, flow.qp.number)},
      {"src", flow.qp.host},
      {"dst", flow.destination ? Json(*flow.destination) : Json()},
      {"qp", flow.qp.number},
      {"service", flow.service},
      {"status", StatusOf(flow)},
      {"error", flow.first_error != WorkStatus::kSuccess ? Json(NameOf(flow.first_error)) : Json()},
      {"bytes", flow.payload_bytes},
      {"messages", flow.latency.count()},
      {"start_ns", flow.posted > 0 ? Json(InNanoseconds(flow.first_post)) : Json()},
      {"fct_ns", StatusOf(flow) == "complete" ? Json(duration_ns) : Json()},
      {"latency_ns", ToJson(flow.latency)},
      {"goodput_gbps", gbps(flow.payload_bytes)},
      {"wire_gbps", gbps(flow.wire_bytes)},
      {"counters", ToJson(flow.counters)}};
}

Json TotalsOf(const Statistics& statistics) {
  uint64_t data_packets = 0;
  uint64_t retransmits = 0;
  for (const FlowRecord& flow : statistics.flows()) {
    data_packets += flow.counters.data_packets_sent;
    retransmits += flow.counters.retransmits;
  }
  uint64_t drops = 0;
  Json drops_by_reason = Json::object();
  for (size_t reason = 0; reason < kDropReasonNames.size(); ++reason) {
    const uint64_t count = statistics.drops(static_cast<DropReason>(reason));
    drops += count;
    if (count > 0) drops_by_reason[std::string(kDropReasonNames[reason])] = count;
  }
  return {
      {"data_packets", data_packets},     {"drops", drops}, {"drops_by_reason", drops_by_reason},
      {"retransmits", retransmits},       {"ecn_marks", 0},  // The switch has no ECN marking.
      {"pfc_pauses", statistics.pauses()}};
}

Json ToJson(const Config& config) {
  Json tables;
  for (auto [key, value] : EffectiveSettings(config)) {
    std::ranges::replace(key, '.', '/');
    tables[Json::json_pointer("/" + key)] =
        std::visit([](const auto& held) { return Json(held); }, value);
  }
  return tables;
}

}  // namespace

std::string FormatResult(const std::vector<std::string>& command, const Config& config,
                         Outcome outcome, const Statistics& statistics) {
  Json result = {{"format", kFormat},
                 {"version", FAUXNIC_VERSION},
                 {"command", command},
                 {"seed", config.seed},
                 {"outcome", outcome == Outcome::kComplete ? "complete" : "interrupted"},
                 {"digest", absl::StrFormat("%016x", statistics.digest())},
                 {"sim_time_ns", InNanoseconds(statistics.last_completion())},
                 {"totals", TotalsOf(statistics)},
                 {"config", ToJson(config)},
                 {"flows", Json::array()}};
  for (const FlowRecord& flow : statistics.flows()) result["flows"].push_back(ToJson(flow));
  // An argument need not be UTF-8, but JSON must.
  return result.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace fauxnic
