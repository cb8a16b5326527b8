#include "sim/cli/trace_views.h"

#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "sim/cli/conclusion.h"
#include "sim/launcher/say.h"
#include "sim/replay/survey.h"
#include "sim/report/recordings.h"
#include "sim/scenario/traces.h"
#include "sim/trace_views/life_collector.h"
#include "sim/trace_views/perfetto_timeline.h"
#include "sim/trace_views/request_story.h"
#include "sim/trace_views/request_table.h"
#include "traces/census.h"
#include "traces/reader.h"

namespace fauxnic {
namespace {

using Divergence = std::optional<std::string>;

// A trace that has been read through, so that nothing is written for a bad one.
struct Source {
  bool has_options() const {
    return !replay.before.empty() || !replay.after.empty() || !replay.plugins.empty();
  }
  bool tells_of_lives() const { return has_model_events && !has_options(); }

  std::shared_ptr<const trace::File> file;
  QuietReplay replay;
  bool has_model_events = false;
};

// Gives the reader's warning.
absl::StatusOr<std::optional<std::string>> ForEachRecord(
    const std::shared_ptr<const trace::File>& file,
    const std::function<absl::Status(const trace::Record&)>& visit) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto reader, trace::Reader::Open(file));
  for (trace::Record record;;) {
    FAUXNIC_ASSIGN_OR_RETURN(const bool more, reader->Next(record));
    if (!more) return reader->warning();
    if (const absl::Status status = visit(record); !status.ok()) {
      return reader->Locate(record, status);
    }
  }
}

absl::StatusOr<Source> Inspect(const std::string& path, const FabricArguments& fabric,
                               const std::function<absl::Status(const trace::Record&)>& check) {
  Source source;
  FAUXNIC_ASSIGN_OR_RETURN(source.replay, QuietReplayFrom(fabric, replay::Errors::kInject));
  FAUXNIC_ASSIGN_OR_RETURN(source.file, trace::File::Open(path));
  trace::Census census;
  const auto visit = [&](const trace::Record& record) {
    if (record.As<trace::ModelEvent>() != nullptr) source.has_model_events = true;
    FAUXNIC_RETURN_IF_ERROR(census.Apply(record).status());
    return check ? check(record) : absl::OkStatus();
  };
  FAUXNIC_ASSIGN_OR_RETURN(const auto warning, ForEachRecord(source.file, visit));
  if (warning) Say("warning: " + *warning);
  return source;
}

absl::StatusOr<Divergence> CollectLives(const Source& source, LifeCollector::Taker take) {
  LifeCollector collector(std::move(take));
  Divergence divergence;
  if (source.tells_of_lives()) {
    const auto collect = [&](const trace::Record& record) {
      collector.Write(record);
      return absl::OkStatus();
    };
    FAUXNIC_RETURN_IF_ERROR(ForEachRecord(source.file, collect).status());
  } else {
    QuietReplay replay = source.replay;
    replay.record = &collector;
    FAUXNIC_ASSIGN_OR_RETURN(divergence, ReplayQuietly(source.file, replay));
    Say(absl::StrCat(
        "the times are the model's, from a replay",
        source.has_options() ? " with these options" : ", since the trace has no model events"));
  }
  FAUXNIC_RETURN_IF_ERROR(collector.Finish());
  return divergence;
}

absl::StatusOr<Divergence> ShowRequest(const std::string& path, uint64_t line,
                                       const FabricArguments& fabric) {
  bool found = false;
  const auto check = [&](const trace::Record& record) {
    if (record.line != line) return absl::OkStatus();
    found = true;
    if (record.As<trace::PostSend>() == nullptr) {
      return absl::InvalidArgumentError(absl::StrCat(
          "only a post_send has a life to show, and this is a ", std::string(record.op())));
    }
    if (record.error == 0) return absl::OkStatus();
    return absl::InvalidArgumentError("the post failed with " + trace::kErrors.Spell(record.error) +
                                      ", so the NIC never saw it");
  };
  FAUXNIC_ASSIGN_OR_RETURN(const Source source, Inspect(path, fabric, check));
  if (!found) {
    return absl::InvalidArgumentError(
        absl::StrCat(source.file->name(), ":", line, ": there is no post_send on that line"));
  }

  std::string story = absl::StrCat("The replay never reached line ", line, ".\n");
  const auto tell = [&](const QueueIdentity& queue, const RequestLife& life) {
    if (life.line() == line) story = StoryOf(queue, life);
  };
  FAUXNIC_ASSIGN_OR_RETURN(Divergence divergence, CollectLives(source, tell));
  FAUXNIC_RETURN_IF_ERROR(WriteToStandardOutput(story));
  return divergence;
}

template <typename View>
absl::StatusOr<Divergence> ExportLives(const Source& source, const OutputFile& out) {
  View view(out);
  FAUXNIC_ASSIGN_OR_RETURN(Divergence divergence,
                           CollectLives(source, std::bind_front(&View::Add, &view)));
  FAUXNIC_RETURN_IF_ERROR(view.Finish());
  return divergence;
}

absl::StatusOr<Divergence> ExportPackets(const Source& source, const OutputFile& out) {
  Recordings recordings;
  absl::Status started;
  QuietReplay replay = source.replay;
  replay.attach = [&](Simulation& simulation) {
    started = recordings.Start(simulation, out, 0ns, OutputFile());
  };
  FAUXNIC_ASSIGN_OR_RETURN(Divergence divergence, ReplayQuietly(source.file, replay));
  FAUXNIC_RETURN_IF_ERROR(started);
  FAUXNIC_RETURN_IF_ERROR(recordings.Flush());
  Say("the packets and their times are the model's, from a replay");
  return divergence;
}

using Exporter = absl::StatusOr<Divergence> (*)(const Source&, const OutputFile&);

absl::StatusOr<Exporter> ChooseExporter(const std::string& format, const std::string& out) {
  const auto wanted = [&](const char* name, const char* suffix) {
    return format.empty() ? out.ends_with(suffix) : format == name;
  };
  if (wanted("perfetto", ".json")) return &ExportLives<PerfettoTimeline>;
  if (wanted("csv", ".csv")) return &ExportLives<RequestTable>;
  if (wanted("pcap", ".pcap")) return &ExportPackets;
  return absl::InvalidArgumentError(
      format.empty() ? "--out: end the name in .json, .csv or .pcap, or give --format"
                     : "--format: write perfetto, csv or pcap");
}

// The settings that a replay would have, which may name more files.
absl::StatusOr<Config> ConfigOfReplay(const Source& source) {
  FAUXNIC_ASSIGN_OR_RETURN(auto survey, replay::Survey::Of(source.file));
  const QuietReplay& options = source.replay;
  FAUXNIC_ASSIGN_OR_RETURN(Scenario scenario, ScenarioOfTrace(std::move(survey), {}, options.before,
                                                              options.after, options.plugins));
  return std::move(scenario.config);
}

absl::StatusOr<Divergence> Export(const std::string& path, const std::string& format,
                                  const std::optional<std::string>& out,
                                  const FabricArguments& fabric) {
  FAUXNIC_ASSIGN_OR_RETURN(const Exporter exporter, ChooseExporter(format, out.value_or("")));
  FAUXNIC_ASSIGN_OR_RETURN(const Source source, Inspect(path, fabric, nullptr));
  const bool replays = exporter == &ExportPackets || !source.tells_of_lives();
  FAUXNIC_ASSIGN_OR_RETURN(const Config config, replays ? ConfigOfReplay(source) : Config());
  std::vector<NamedInput> inputs = fabric.InputsOf(config);
  inputs.push_back({"the trace", path});
  OutputFile file;
  FAUXNIC_RETURN_IF_ERROR(OpenOutputs({{{"--out", out, file, true}}}, inputs));
  return exporter(source, file);
}

absl::StatusOr<int> ExitStatusOf(const absl::StatusOr<Divergence>& outcome) {
  FAUXNIC_ASSIGN_OR_RETURN(const Divergence divergence, outcome);
  if (divergence) Say(*divergence);
  return divergence ? kBadOutcome : 0;
}

}  // namespace

absl::StatusOr<QuietReplay> QuietReplayFrom(const FabricArguments& fabric, replay::Errors errors) {
  QuietReplay replay = {.plugins = fabric.plugins,
                        .injects_errors = errors == replay::Errors::kInject};
  FAUXNIC_ASSIGN_OR_RETURN(replay.before, fabric.FromFile());
  FAUXNIC_ASSIGN_OR_RETURN(replay.after, fabric.Overrides());
  return replay;
}

absl::StatusOr<int> ShowRequestCommand(const std::string& trace, uint64_t line,
                                       const FabricArguments& fabric) {
  return ExitStatusOf(ShowRequest(trace, line, fabric));
}

absl::StatusOr<int> ExportCommand(const std::string& trace, const std::string& format,
                                  const std::string& out, const FabricArguments& fabric) {
  return ExitStatusOf(Export(trace, format, out, fabric));
}

}  // namespace fauxnic
