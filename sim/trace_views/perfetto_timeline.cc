#include "sim/trace_views/perfetto_timeline.h"

#include <array>
#include <optional>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

namespace fauxnic {
namespace {

using trace::ModelEvent;

struct StageOfLife {
  std::string_view name;  // Tracks are sorted by it.
  Milestone start;
  Milestone end;
};

constexpr auto kStages = std::to_array<StageOfLife>({
    {"1 fetch", Milestone::kDoorbell, Milestone::kFetched},
    {"2 wait", Milestone::kFetched, Milestone::kFirstSent},
    {"3 send", Milestone::kFirstSent, Milestone::kLastSent},
    {"4 deliver", Milestone::kLastSent, Milestone::kArrived},
    {"5 respond", Milestone::kArrived, Milestone::kReplied},
    {"6 return", Milestone::kReplied, Milestone::kAnswered},
    {"7 complete", Milestone::kRetired, Milestone::kVisible},
    {"8 poll", Milestone::kVisible, Milestone::kPolled},
});

// Empty if the step is no trouble.
std::string_view TrackOf(const RequestLife::Step& step) {
  if (step.event.event == ModelEvent::kResent) return "resends";
  if (step.event.event == ModelEvent::kDropped) return "drops";
  return step.event.event == ModelEvent::kAnswered && step.is_nak() ? "naks" : "";
}

std::string DetailsOf(const ModelEvent& event) {
  std::string text;
  if (event.psn) absl::StrAppend(&text, R"(,"psn":)", *event.psn);
  if (event.packet) {
    absl::StrAppend(&text, R"(,"packet":")", trace::kPacketRoles.Spell(*event.packet), "\"");
  }
  if (event.reason) {
    absl::StrAppend(&text, R"(,"reason":")", trace::kDropReasons.Spell(*event.reason), "\"");
  }
  return text;
}

}  // namespace

PerfettoTimeline::PerfettoTimeline(const OutputFile& file) : out_(file) {
  out_.Append(R"({"displayTimeUnit":"ns","traceEvents":[)");
}

void PerfettoTimeline::Add(const QueueIdentity& queue, const RequestLife& life) {
  const uint64_t process = queue.serial + 1;
  if (named_.insert(process).second) {
    Append(absl::StrFormat(R"({"ph":"M","name":"process_name","pid":%d,"args":{"name":%s}})",
                           process,
                           nlohmann::json(queue.Label())
                               .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
  }
  const std::string line = absl::StrCat(R"("line":)", life.line());
  AddSlice({process, "0 request"}, life.posted_at(), life.last_seen_at(),
           absl::StrFormat(R"(%s,"wr_id":"0x%x","opcode":"%s","bytes":%d,"status":"%s")", line,
                           life.wr_id(), life.OpcodeName(), life.bytes(), life.StatusName()));
  for (const StageOfLife& stage : kStages) {
    const std::optional<Time> start = life.TimeOf(stage.start);
    const std::optional<Time> end = life.TimeOf(stage.end);
    if (start && end && *start < *end) AddSlice({process, stage.name}, *start, *end, line);
  }
  for (const RequestLife::Step& step : life.steps()) {
    const std::string_view track = TrackOf(step);
    if (track.empty()) continue;
    ++last_id_;
    AddEvent({process, track}, 'n', step.time, line + DetailsOf(step.event));
  }
}

void PerfettoTimeline::AddSlice(const Track& track, Time start, Time end,
                                const std::string& arguments) {
  ++last_id_;
  AddEvent(track, 'b', start, arguments);
  AddEvent(track, 'e', end, "");
}

// The format's times are in microseconds.
void PerfettoTimeline::AddEvent(const Track& track, char phase, Time time,
                                const std::string& arguments) {
  const int64_t nanoseconds = std::chrono::round<std::chrono::nanoseconds>(time).count();
  Append(absl::StrFormat(
      R"({"ph":"%c","cat":"rdma","name":"%s","pid":%d,"tid":%d,"id2":{"local":"0x%x"},)"
      R"("ts":%d.%03d,"args":{%s}})",
      phase, std::string(track.name), track.process, track.process, last_id_, nanoseconds / 1000,
      nanoseconds % 1000, arguments));
}

void PerfettoTimeline::Append(const std::string& event) {
  out_.Append(std::exchange(empty_, false) ? "\n" : ",\n");
  out_.Append(event);
}

absl::Status PerfettoTimeline::Finish() {
  out_.Append("\n]}\n");
  return out_.Flush();
}

}  // namespace fauxnic
