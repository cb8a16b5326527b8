#include "sim/runner/series_writer.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_format.h>

#include "sim/report/csv.h"

namespace fauxnic {

SeriesWriter::SeriesWriter(const OutputFile& file, const Scenario& scenario, const Fabric& fabric,
                           const Traffic& traffic, const Replays& replays,
                           const Statistics& statistics)
    : out_(file),
      scenario_(scenario),
      fabric_(fabric),
      traffic_(traffic),
      replays_(replays),
      statistics_(statistics),
      was_queued_(scenario.config.topology.link_count()) {
  out_.Append("time_ns,metric,subject,value\n");
}

Time SeriesWriter::NextSample(Time next_event) {
  const Time interval = scenario_.sample_interval;
  const Time after = all_quiet_ ? std::max(sampled_at_, next_event - Time(1)) : sampled_at_;
  due_at_ = after - (after % interval) + interval;
  return due_at_;
}

void SeriesWriter::Sample(Time now, bool last) {
  const Time part = now % scenario_.sample_interval;
  if (now <= sampled_at_ || (now != due_at_ && !last)) return;
  sampled_at_ = now;
  all_quiet_ = true;
  SampleFlows(now, part != Time::zero() ? part : scenario_.sample_interval);
  SampleQueues(now);
}

void SeriesWriter::WatchNewFlows() {
  const std::vector<uint32_t>& started = traffic_.in_starting_order();
  for (; flows_seen_ < started.size(); ++flows_seen_) {
    const uint32_t index = started[flows_seen_];
    const Traffic::FlowState& state = traffic_.flows()[index];
    flows_.push_back({CsvText(scenario_.flows[index].name), state.source_serial,
                      [&state] { return state.ended(); }});
  }
  const uint32_t seen = std::exchange(serials_seen_, statistics_.flow_count());
  if (seen == serials_seen_) return;
  replays_.ForEachFlow([&](const std::string& name, const replay::ModelReplay::Flow& flow) {
    if (flow.qp.serial <= seen) return;
    flows_.push_back({CsvText(name), flow.qp.serial, [&flow] { return flow.destroyed; }});
  });
}

void SeriesWriter::SampleFlows(Time now, Time span) {
  WatchNewFlows();
  for (WatchedFlow& flow : flows_) {
    const FlowRecord& record = statistics_.flow(flow.serial);
    const uint64_t delivered =
        record.delivered.total - std::exchange(flow.delivered, record.delivered.total);
    const uint64_t wire = record.wire.total - std::exchange(flow.wire, record.wire.total);
    const bool moving = delivered + wire > 0;
    if (moving) all_quiet_ = false;
    if (!std::exchange(flow.was_moving, moving) && !moving) continue;
    AddRow(now, "goodput_gbps", flow.name,
           static_cast<double>(delivered) * 8 / InNanoseconds(span));
    AddRow(now, "wire_gbps", flow.name, static_cast<double>(wire) * 8 / InNanoseconds(span));
  }
  std::erase_if(flows_, [&](const WatchedFlow& flow) { return !flow.was_moving && flow.ended(); });
}

void SeriesWriter::SampleQueues(Time now) {
  const Topology& topology = scenario_.config.topology;
  auto was_queued = was_queued_.begin();
  const auto shows = [&](uint64_t bytes) {
    const bool shown = bytes > 0 || *was_queued;
    *was_queued++ = bytes > 0;
    return shown;
  };
  for (HostId host = 0; host < fabric_.host_count(); ++host) {
    const uint64_t bytes = fabric_.nic(host).receive_buffer().BytesHeld();
    if (shows(bytes))
      AddRow(now, "receive_buffer_bytes", topology.NameOf(host), static_cast<double>(bytes));
  }
  for (const SwitchPort& port : fabric_.network().switch_ports()) {
    const uint64_t bytes = port.BytesQueued();
    if (shows(bytes))
      AddRow(now, "queue_bytes", topology.NameOfLink(port.id()), static_cast<double>(bytes));
  }
}

void SeriesWriter::AddRow(Time now, const char* metric, const std::string& subject, double value) {
  out_.Append(absl::StrFormat("%.15g,%s,%s,%.10g\n", InNanoseconds(now), metric, subject, value));
}

}  // namespace fauxnic
