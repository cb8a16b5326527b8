#include "sim/report/csv.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "core/quantity.h"

namespace fauxnic {
namespace {

using Row = std::vector<std::pair<std::string, std::string>>;

std::string Field(std::optional<double> number) {
  return number ? absl::StrFormat("%.3f", *number) : "";
}

std::string Field(std::optional<Time> time) { return time ? Field(InNanoseconds(*time)) : ""; }

void AddPacing(const FlowRecord& sender, Row& row) {
  const PacingMeter& meter = sender.pacing;
  const std::optional<double> error = meter.RateError();
  const auto lateness = [&](double fraction) {
    return meter.was_paced() ? Field(meter.lateness().Percentile(fraction)) : "";
  };
  row.insert(row.end(), {{"limit_gbps", sender.limit ? FormatNumber(InGbps(*sender.limit)) : ""},
                         {"rate_error", error ? absl::StrFormat("%.6f", *error) : ""},
                         {"lateness_p50_ns", lateness(0.5)},
                         {"lateness_p99_ns", lateness(0.99)},
                         {"lateness_max_ns", lateness(1)},
                         {"largest_burst_bytes",
                          meter.was_paced() ? absl::StrCat(meter.largest_burst()) : ""}});
}

Row RowOf(const FlowReport& flow) {
  const FlowRecord& record = *flow.record;
  const bool has_rounds = flow.one_way != nullptr && flow.one_way->count() > 0;
  Row row = {{"name", CsvText(flow.name)},
             {"src", absl::StrCat(flow.source)},
             {"dst", flow.destination ? absl::StrCat(*flow.destination) : ""},
             {"status", std::string(kFlowStatusNames[static_cast<size_t>(flow.status)])},
             {"error", std::string(flow.ErrorName().value_or(""))},
             {"bytes", absl::StrCat(record.succeeded_bytes)},
             {"messages", absl::StrCat(record.succeeded)},
             {"start_ns", Field(flow.start)},
             {"fct_ns", Field(flow.completion_time)},
             {"goodput_gbps", FormatNumber(flow.GbpsOf(record.delivered))},
             {"wire_gbps", FormatNumber(flow.GbpsOf(record.wire))},
             {"latency_p50_ns", Field(flow.LatencyAt(0.5))},
             {"latency_p99_ns", Field(flow.LatencyAt(0.99))},
             {"latency_p999_ns", Field(flow.LatencyAt(0.999))},
             {"latency_max_ns", Field(flow.LatencyAt(1))},
             {"one_way_p50_ns", has_rounds ? Field(flow.one_way->Percentile(0.5)) : ""}};
  for (size_t cause = 0; cause < kDelayNames.size(); ++cause) {
    row.emplace_back(std::string(kDelayNames[cause]) + "_ns", Field(flow.MeanDelayNs(cause)));
  }
  for (const auto& [name, count] : NamedCounters(record.counters)) {
    row.emplace_back(name, absl::StrCat(count));
  }
  row.emplace_back("ideal_fct_ns", Field(flow.ideal_completion_time));
  row.emplace_back("slowdown", Field(flow.Slowdown()));
  AddPacing(flow.sender(), row);
  return row;
}

}  // namespace

std::string CsvText(std::string_view text) {
  const size_t start = text.find_first_not_of(' ');
  const bool like_formula = start < text.size() && text.find_first_of("=+-@\t\r") == start;
  std::string field = absl::StrCat(like_formula ? "'" : "", std::string(text));
  if (field.find_first_of(",;\"\r\n\t") == std::string::npos) return field;
  return absl::StrCat("\"", absl::StrReplaceAll(field, {{"\"", "\"\""}}), "\"");
}

absl::Status WriteFlowTable(const Report& report, const OutputFile& file) {
  TextWriter out(file);
  const auto append = [&](const Row& row, std::string Row::value_type::* part) {
    const auto field = [part](std::string* line, const auto& cell) { *line += cell.*part; };
    out.Append(absl::StrJoin(row, ",", field) + "\n");
  };
  for (const FlowReport& flow : report.flows) {
    const Row row = RowOf(flow);
    if (&flow == report.flows.data()) append(row, &Row::value_type::first);
    append(row, &Row::value_type::second);
  }
  return out.Flush();
}

FrameTable::FrameTable(const OutputFile& file) : out_(file) {
  out_.Append("host,key,page_address,page_size,frame\n");
}

void FrameTable::On(Time /*now*/, const event::RegionRegistered& event) {
  for (uint64_t page = 0; page < event.page_count; ++page) {
    out_.Append(absl::StrFormat("%d,0x%x,0x%x,%d,0x%x\n", event.host, event.key,
                                event.first_page + (page * event.page_size), event.page_size,
                                event.frame_of(page)));
  }
}

}  // namespace fauxnic
