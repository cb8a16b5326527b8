#include "sim/report/summary.h"

#include <algorithm>
#include <numeric>
#include <span>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "sim/report/plain_text.h"

namespace fauxnic {
namespace {

constexpr size_t kListed = 16;

std::string Scaled(double value, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; value >= 999.95 && unit + 1 != units.end(); ++unit) value /= 1000;
  return absl::StrFormat("%.4g %s", value, *unit);
}

std::string ReadableBytes(uint64_t bytes) {
  return Scaled(static_cast<double>(bytes), {"B", "kB", "MB", "GB", "TB"});
}

std::string ReadableOrDash(std::optional<Time> time) { return time ? Readable(*time) : "-"; }

std::string FlowTable(const std::vector<FlowReport>& flows) {
  const auto listed = std::span(flows).first(std::min(flows.size(), kListed));
  int width = 4;
  for (const FlowReport& flow : listed) width = std::max(width, static_cast<int>(flow.name.size()));
  std::string text =
      absl::StrFormat("%-*s %5s %5s  %-10s %9s %9s %8s %11s %9s\n", width, "flow", "src", "dst",
                      "status", "data", "time", "Gb/s", "latency p50", "p99");
  for (const FlowReport& flow : listed) {
    absl::StrAppendFormat(&text, "%-*s %5d %5d  %-10s %9s %9s %8.2f %11s %9s", width,
                          PlainText(flow.name), flow.source, flow.destination.value_or(0),
                          std::string(kFlowStatusNames[static_cast<size_t>(flow.status)]),
                          ReadableBytes(flow.record->succeeded_bytes),
                          ReadableOrDash(flow.completion_time), flow.GbpsOf(flow.record->delivered),
                          ReadableOrDash(flow.LatencyAt(0.5)),
                          ReadableOrDash(flow.LatencyAt(0.99)));
    if (flow.one_way != nullptr && flow.one_way->count() > 0) {
      absl::StrAppend(&text, "  (", Readable(flow.one_way->Percentile(0.5)), " one way)");
    }
    text += '\n';
  }
  if (flows.size() > kListed) {
    absl::StrAppend(&text, "and ", flows.size() - kListed,
                    " more; --csv and --result have them all\n");
  }
  return text;
}

std::string Statuses(const std::vector<FlowReport>& flows) {
  std::vector<std::string> parts;
  for (size_t status = 0; status < kFlowStatusNames.size(); ++status) {
    const auto count =
        std::ranges::count(flows, static_cast<FlowStatus>(status), &FlowReport::status);
    if (count > 0) parts.push_back(absl::StrCat(count, " ", std::string(kFlowStatusNames[status])));
  }
  return absl::StrJoin(parts, ", ");
}

std::string CompletionTimes(const std::vector<FlowReport>& flows) {
  LatencyHistogram times;
  for (const FlowReport& flow : flows) {
    if (flow.completion_time) times.Add(*flow.completion_time);
  }
  if (times.count() < 2) return "";
  return absl::StrCat("; their times: p50 ", Readable(times.Percentile(0.5)), ", p99 ",
                      Readable(times.Percentile(0.99)), ", max ", Readable(times.max()));
}

std::string Breakdown(const std::vector<FlowReport>& flows) {
  LatencyLedger::Totals spent{};
  uint64_t messages = 0;
  for (const FlowReport& flow : flows) {
    messages += flow.record->latency.count();
    std::ranges::transform(spent, flow.record->ledger.totals(), spent.begin(), std::plus());
  }
  if (messages == 0) return "no message completed";
  const double total = std::accumulate(spent.begin(), spent.end(), 0.0);
  std::vector<std::string> parts;
  for (size_t cause = 0; cause < spent.size(); ++cause) {
    const double percent = 100 * spent[cause] / total;
    if (percent < 0.05) continue;
    parts.push_back(absl::StrFormat("%s %.1f%%", std::string(kDelayNames[cause]), percent));
  }
  return absl::StrCat("mean ",
                      Readable(Time(static_cast<int64_t>(total / static_cast<double>(messages)))),
                      ": ", absl::StrJoin(parts, ", "));
}

std::string Pacing(const Report& report) {
  const PacingExtremes extremes = ExtremesOf(report.flows);
  if (!extremes.burst) return "";
  const Histogram& lateness = report.statistics.spacing().lateness;
  return absl::StrCat(
      "pacing   ",
      extremes.rate_error
          ? absl::StrFormat("worst rate error %+.2f%%, ", 100 * *extremes.rate_error)
          : "",
      "lateness p99 ", Readable(Time(lateness.Percentile(0.99))), ", largest burst ",
      ReadableBytes(*extremes.burst), ", ", report.statistics.totals().cnps, " CNPs\n");
}

std::string Drops(const Statistics::Totals& totals) {
  std::vector<std::string> parts;
  for (size_t reason = 0; reason < kDropReasonNames.size(); ++reason) {
    const uint64_t count = totals.drops_by_reason[reason];
    if (count > 0) parts.push_back(absl::StrCat(count, " ", std::string(kDropReasonNames[reason])));
  }
  return parts.empty() ? "none" : absl::StrJoin(parts, ", ");
}

std::string TroubleOf(const FlowReport& flow) {
  const std::string who = absl::StrCat("flow ", PlainText(flow.name), ", from host ", flow.source,
                                       " to ", flow.destination.value_or(0), ", ");
  if (flow.status == FlowStatus::kFailed) {
    return absl::StrCat(who, "failed with ",
                        std::string(flow.ErrorName().value_or("a receive's error")));
  }
  if (!flow.start) return who + "is stuck: nothing is left to fire its trigger";
  return absl::StrCat(who, "is stuck after ", flow.record->delivered.total, " bytes");
}

void NoteTheRest(std::vector<std::string>& lines, size_t wanted, const char* what) {
  if (wanted > kListed) lines.push_back(absl::StrCat("and ", wanted - kListed, " more ", what));
}

}  // namespace

std::string Readable(Time time) { return Scaled(InNanoseconds(time), {"ns", "us", "ms", "s"}); }

std::string Summarise(const Report& report) {
  const Statistics& statistics = report.statistics;
  const Statistics::Totals& totals = statistics.totals();
  return FlowTable(report.flows) +
         absl::StrFormat(
             "\noutcome  %s; last completion at %s\n"
             "flows    %s%s\n"
             "latency  %s\n"
             "packets  %d with data, %d resent, %d ECN marks, %d PFC pauses\n"
             "%s"
             "drops    %s\n"
             "misses   %d of QP contexts, %d of translations\n"
             "digest   %016x\n",
             std::string(kOutcomeNames[static_cast<size_t>(report.outcome)]),
             Readable(statistics.last_completion()), Statuses(report.flows),
             CompletionTimes(report.flows), Breakdown(report.flows), totals.data_packets,
             totals.retransmits, totals.ecn_marks, totals.pfc_pauses, Pacing(report), Drops(totals),
             totals.context_misses, totals.translation_misses, statistics.digest());
}

std::vector<std::string> ListMisses(const std::vector<FaultTally>& faults) {
  std::vector<std::string> lines;
  for (const FaultTally& tally : faults) {
    if (!tally.missed()) continue;
    lines.push_back(absl::StrCat(
        "the fault ", tally.fault, " never fired: ",
        tally.occasions == 0 ? "its time never came, or nothing matched it"
                             : absl::StrCat("it had only ", tally.occasions,
                                            tally.occasions == 1 ? " occasion" : " occasions"),
        "; if that may be, give it optional=true"));
  }
  return lines;
}

std::vector<std::string> ListTroubles(const Report& report) {
  std::vector<std::string> lines = report.divergences;
  size_t flows = 0;
  for (const FlowReport& flow : report.flows) {
    // A trace's requests may have been meant to fail.
    if (flow.peer == nullptr) continue;
    if (flow.status != FlowStatus::kFailed && flow.status != FlowStatus::kStuck) continue;
    if (flows++ < kListed) lines.push_back(TroubleOf(flow));
  }
  NoteTheRest(lines, flows, "flows");
  for (const StuckPort& port :
       std::span(report.stuck_ports).first(std::min(report.stuck_ports.size(), kListed))) {
    lines.push_back(absl::StrCat("PFC deadlock: port ", port.name,
                                 " is paused for good at priority ", port.priority, ", with ",
                                 port.bytes, " bytes queued"));
  }
  NoteTheRest(lines, report.stuck_ports.size(), "ports");
  return lines;
}

}  // namespace fauxnic
