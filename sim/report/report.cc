#include "sim/report/report.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>

#include "sim/fabric/fabric.h"

namespace fauxnic {
namespace {

FlowStatus StatusOf(const FlowRecord& flow) {
  if (flow.first_error != WorkStatus::kSuccess) return FlowStatus::kFailed;
  if (flow.posted == 0) return FlowStatus::kIdle;
  return flow.succeeded == flow.posted ? FlowStatus::kComplete : FlowStatus::kUnfinished;
}

}  // namespace

double FlowReport::GbpsOf(const Volume& volume) const {
  if (measured_for <= Time::zero()) return 0;
  return static_cast<double>(volume.measured) * 8 / InNanoseconds(measured_for);
}

std::optional<std::string_view> FlowReport::ErrorName() const {
  for (const FlowRecord* end : {record, peer}) {
    if (end != nullptr && end->first_error != WorkStatus::kSuccess) return NameOf(end->first_error);
  }
  return std::nullopt;
}

std::optional<Time> FlowReport::LatencyAt(double fraction) const {
  if (record->latency.count() == 0) return std::nullopt;
  return record->latency.Percentile(fraction);
}

std::optional<double> FlowReport::MeanDelayNs(size_t cause) const {
  if (record->latency.count() == 0) return std::nullopt;
  return record->ledger.totals()[cause] / 1000 / static_cast<double>(record->latency.count());
}

std::optional<double> FlowReport::Slowdown() const {
  if (!completion_time || !ideal_completion_time) return std::nullopt;
  return InNanoseconds(*completion_time) / InNanoseconds(*ideal_completion_time);
}

PacingExtremes ExtremesOf(const std::vector<FlowReport>& flows) {
  PacingExtremes extremes;
  for (const FlowReport& flow : flows) {
    const PacingMeter& meter = flow.sender().pacing;
    if (!meter.was_paced()) continue;
    extremes.burst = std::max(extremes.burst.value_or(0), meter.largest_burst());
    const std::optional<double> error = meter.RateError();
    if (error && flow.sender().limit &&
        std::abs(*error) >= std::abs(extremes.rate_error.value_or(0))) {
      extremes.rate_error = error;
    }
  }
  return extremes;
}

uint32_t MostContextsOf(const Fabric& fabric) {
  uint32_t most = 0;
  for (HostId host = 0; host < fabric.host_count(); ++host) {
    most = std::max(most, fabric.nic(host).totals().most_contexts);
  }
  return most;
}

FlowReport FlowOfQueuePair(const FlowRecord& record, std::string name) {
  FlowReport flow;
  flow.name = std::move(name);
  flow.source = record.qp.host;
  flow.destination = record.destination;
  flow.status = StatusOf(record);
  flow.measured_for = record.last_success - record.first_post;
  flow.record = &record;
  if (record.posted > 0) flow.start = record.first_post;
  if (flow.status == FlowStatus::kComplete) flow.completion_time = flow.measured_for;
  return flow;
}

std::vector<FlowReport> FlowsOfQueuePairs(const Statistics& statistics) {
  std::vector<FlowReport> flows;
  flows.reserve(statistics.flow_count());
  for (uint32_t serial = 1; serial <= statistics.flow_count(); ++serial) {
    const FlowRecord& record = statistics.flow(serial);
    flows.push_back(
        FlowOfQueuePair(record, absl::StrFormat("host%d/qp%#x", record.qp.host, record.qp.number)));
  }
  return flows;
}

std::array<std::pair<std::string_view, uint64_t>, 18> NamedCounters(const QpCounters& counters) {
  return {{{"packets_sent", counters.packets_sent},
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
           {"error_completions", counters.error_completions},
           {"cnps_sent", counters.cnps_sent},
           {"cnps_received", counters.cnps_received}}};
}

}  // namespace fauxnic
