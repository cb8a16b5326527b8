#include "sim/cli/trace_command.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "sim/cli/conclusion.h"
#include "sim/cli/trace_views.h"
#include "sim/cli/typed_options.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"
#include "sim/runner/trace_run.h"
#include "traces/tools/diff.h"
#include "traces/tools/filter.h"
#include "traces/tools/import/importer.h"
#include "traces/tools/merger.h"
#include "traces/tools/overview.h"
#include "traces/tools/reducer.h"

namespace fauxnic {
namespace {

using trace::FilePtr;
using trace::Findings;
using trace::Record;
using CommandLine = std::vector<std::string>;

absl::Status Refuse(const std::string& why) { return absl::InvalidArgumentError(why); }

absl::StatusOr<std::vector<FilePtr>> OpenInputs(const TraceArguments& arguments) {
  if (std::ranges::count(arguments.inputs, "-") > 1)
    return Refuse("standard input can be only one of the traces");
  std::vector<FilePtr> files;
  for (const std::string& path : arguments.inputs) {
    FAUXNIC_ASSIGN_OR_RETURN(files.emplace_back(), trace::File::Open(path));
  }
  return files;
}

// It comes after the inputs have been checked, so that a bad one doesn't cost the old output.
absl::StatusOr<OutputFile> OpenOut(const TraceArguments& arguments,
                                   std::vector<NamedInput> inputs = {}) {
  for (const std::string& path : arguments.inputs) inputs.push_back({"the input " + path, path});
  OutputFile out;
  FAUXNIC_RETURN_IF_ERROR(OpenOutputs({{{"--out", arguments.out, out, true}}}, inputs));
  return out;
}

absl::StatusOr<int> Tell(const TraceArguments& arguments, const Findings& findings) {
  for (const std::string& warning : findings.warnings) Say("warning: " + warning);
  if (arguments.out != "-") FAUXNIC_RETURN_IF_ERROR(WriteToStandardOutput(findings.text));
  return 0;
}

// Show.

absl::StatusOr<std::vector<uint64_t>> NumbersOf(const char* option,
                                                const std::vector<std::string>& texts) {
  std::vector<uint64_t> numbers;
  for (const std::string& text : texts) {
    FAUXNIC_ASSIGN_OR_RETURN(numbers.emplace_back(), OfOption(option, ParseCount(text)));
  }
  return numbers;
}

absl::StatusOr<trace::Filter> FilterFrom(const TraceArguments& arguments) {
  trace::Filter filter;
  FAUXNIC_ASSIGN_OR_RETURN(filter.qps, NumbersOf("--qp", arguments.qps));
  FAUXNIC_ASSIGN_OR_RETURN(filter.qpns, NumbersOf("--qpn", arguments.qpns));
  FAUXNIC_ASSIGN_OR_RETURN(filter.processes, NumbersOf("--proc", arguments.processes));
  filter.errors_only = arguments.errors_only;
  filter.ops = arguments.ops;
  const std::vector<std::string> known = trace::OpNames();
  for (const std::string& op : filter.ops) {
    if (std::ranges::count(known, op) > 0) continue;
    return Refuse(absl::StrCat("--op: \"", op, "\" is not one of ", absl::StrJoin(known, ", ")));
  }
  if (arguments.from) {
    FAUXNIC_ASSIGN_OR_RETURN(filter.from, OfOption("--from", ParseTime(*arguments.from)));
  }
  if (arguments.until) {
    FAUXNIC_ASSIGN_OR_RETURN(filter.until, OfOption("--until", ParseTime(*arguments.until)));
  }
  if (filter.from > filter.until) return Refuse("--from is later than --until");
  return filter;
}

absl::StatusOr<int> ShowLines(const FilePtr& file, const trace::Filter& filter) {
  FAUXNIC_ASSIGN_OR_RETURN(trace::Cursor cursor, trace::Cursor::Open(file));
  FAUXNIC_ASSIGN_OR_RETURN(const OutputFile out, OutputFile::Open("", "-"));
  TextWriter text(out);
  bool found = false;
  absl::Status status = cursor.ForEach([&] {
    const Record& record = cursor.record();
    if (!filter.Passes(record, cursor.census(), cursor.meaning())) return;
    text.Append(absl::StrCat(record.line, ": ", trace::Printable(LineOf(record)), "\n"));
    found = true;
  });
  status.Update(text.Flush());
  FAUXNIC_RETURN_IF_ERROR(status);
  if (const auto& warning = cursor.warning()) Say("warning: " + *warning);
  if (!found) Say("no line passes the filters");
  return 0;
}

absl::StatusOr<int> Show(const TraceArguments& arguments) {
  const FabricArguments& fabric = arguments.fabric;
  const bool filters = !arguments.qps.empty() || !arguments.qpns.empty() ||
                       !arguments.processes.empty() || !arguments.ops.empty() ||
                       arguments.errors_only || arguments.from || arguments.until;
  if (arguments.request) {
    if (filters) return Refuse("--request takes no filters");
    FAUXNIC_ASSIGN_OR_RETURN(const uint64_t line,
                             OfOption("--request", ParseCount(*arguments.request)));
    return ShowRequestCommand(arguments.inputs.front(), line, fabric);
  }
  if (fabric.config_file || fabric.seed || !fabric.settings.empty() || !fabric.plugins.empty() ||
      !fabric.faults.empty()) {
    return Refuse("--config, --set, --seed, --fault and --plugin apply only with --request");
  }
  FAUXNIC_ASSIGN_OR_RETURN(const trace::Filter filter, FilterFrom(arguments));
  FAUXNIC_ASSIGN_OR_RETURN(const FilePtr file, trace::File::Open(arguments.inputs.front()));
  if (filters) return ShowLines(file, filter);
  FAUXNIC_ASSIGN_OR_RETURN(const Findings overview, trace::Overview(file));
  return Tell(arguments, overview);
}

// Diff, merge and import.

absl::StatusOr<int> Diff(const TraceArguments& arguments) {
  FAUXNIC_ASSIGN_OR_RETURN(const std::vector<FilePtr> files, OpenInputs(arguments));
  FAUXNIC_ASSIGN_OR_RETURN(const Findings differences, trace::Diff(files[0], files[1]));
  FAUXNIC_RETURN_IF_ERROR(Tell(arguments, differences).status());
  return differences.text.empty() ? 0 : kBadOutcome;
}

absl::StatusOr<int> Merge(const TraceArguments& arguments, const CommandLine& command_line) {
  if (arguments.inputs.size() < 2) return Refuse("a merge needs at least two traces");
  FAUXNIC_ASSIGN_OR_RETURN(std::vector<FilePtr> files, OpenInputs(arguments));
  FAUXNIC_ASSIGN_OR_RETURN(trace::Merger merger, trace::Merger::Plan(std::move(files)));
  FAUXNIC_ASSIGN_OR_RETURN(const OutputFile out, OpenOut(arguments));
  trace::Writer writer(out.fd(), arguments.out.value_or(""),
                       {.command = command_line, .settings = merger.settings()});
  FAUXNIC_ASSIGN_OR_RETURN(const Findings findings, merger.Write(writer));
  FAUXNIC_RETURN_IF_ERROR(writer.Finish());
  return Tell(arguments, findings);
}

absl::StatusOr<int> Import(const TraceArguments& arguments, const CommandLine& command_line) {
  const IcrcPolicy icrc = arguments.ignores_icrc ? IcrcPolicy::kIgnore : IcrcPolicy::kCheck;
  FAUXNIC_ASSIGN_OR_RETURN(const FilePtr capture, trace::File::Open(arguments.inputs.front()));
  FAUXNIC_ASSIGN_OR_RETURN(const trace::Import import, trace::Import::Of(*capture, icrc));
  FAUXNIC_ASSIGN_OR_RETURN(const OutputFile out, OpenOut(arguments));
  trace::Writer writer(out.fd(), arguments.out.value_or(""), {.command = command_line});
  FAUXNIC_RETURN_IF_ERROR(import.Write(writer));
  FAUXNIC_RETURN_IF_ERROR(writer.Finish());
  return Tell(arguments, import.findings());
}

// Reduce.

absl::Status WriteTrace(int fd, const std::string& path, const trace::Header& header,
                        const std::vector<Record>& lines) {
  trace::Writer writer(fd, path, header);
  for (const Record& record : lines) writer.Write(record);
  return writer.Finish();
}

absl::StatusOr<int> Reduce(const TraceArguments& arguments) {
  FAUXNIC_ASSIGN_OR_RETURN(const size_t errors,
                           Choose("--errors", arguments.errors, replay::kErrorsNames));
  FAUXNIC_ASSIGN_OR_RETURN(const QuietReplay options,
                           QuietReplayFrom(arguments.fabric, static_cast<replay::Errors>(errors)));
  FAUXNIC_ASSIGN_OR_RETURN(const FilePtr file, trace::File::Open(arguments.inputs.front()));
  FAUXNIC_ASSIGN_OR_RETURN(trace::Reducer reducer, trace::Reducer::Load(file));
  uint64_t replays = 0;
  const auto holds = [&](const std::vector<Record>& lines) -> absl::StatusOr<bool> {
    ++replays;
    FAUXNIC_ASSIGN_OR_RETURN(const FilePtr part, trace::File::Temporary("part of " + file->name()));
    FAUXNIC_RETURN_IF_ERROR(WriteTrace(part->fd(), "a temporary file", reducer.header(), lines));
    FAUXNIC_ASSIGN_OR_RETURN(const auto divergence, ReplayQuietly(part, options));
    return !divergence;
  };

  std::vector<Record> lines = reducer.Lines();
  const Record error = lines.back();
  const std::string status = trace::kStatuses.Spell(std::get<trace::Completion>(error.body).status);
  if (const absl::StatusOr<bool> recurs = holds(lines); !recurs.value_or(false)) {
    // The whole trace's replay gives the reason by the user's own line numbers.
    FAUXNIC_ASSIGN_OR_RETURN(const auto divergence, ReplayQuietly(file, options));
    FAUXNIC_RETURN_IF_ERROR(recurs.status());
    Say(absl::StrCat(file->name(), ":", error.line, ": a replay up to this line doesn't give its ",
                     status, ", so it can't be reduced"));
    if (divergence) Say(*divergence);
    return kBadOutcome;
  }
  const auto before = std::ranges::count_if(lines, trace::IsOfAnOperation);
  lines = {};

  // The search can be long, so a bad path is found before it, and an old output outlives it.
  FAUXNIC_ASSIGN_OR_RETURN(const OutputFile reserved,
                           OutputFile::Open("--out", arguments.out.value_or("")));
  FAUXNIC_RETURN_IF_ERROR(reducer.Reduce(holds));
  FAUXNIC_ASSIGN_OR_RETURN(const OutputFile out, OpenOut(arguments, arguments.fabric.InputsOf({})));
  lines = reducer.Lines();
  FAUXNIC_RETURN_IF_ERROR(
      WriteTrace(out.fd(), arguments.out.value_or(""), reducer.header(), lines));
  const auto after = std::ranges::count_if(lines, trace::IsOfAnOperation);
  Findings findings = {
      absl::StrCat(status, " of line ", error.line, " is now on line ", lines.size() + 1, "; kept ",
                   after, " of ", trace::Counted(before, "line"), " of operations, and ",
                   lines.size() - after, " others, after ", trace::Counted(replays, "replay"),
                   "\n"),
      {}};
  findings.Warn(reducer.warning());
  return Tell(arguments, findings);
}

absl::StatusOr<int> Run(const TraceArguments& arguments, const CommandLine& command_line) {
  using enum TraceArguments::Tool;
  switch (arguments.tool) {
    case kShow: return Show(arguments);
    case kDiff: return Diff(arguments);
    case kMerge: return Merge(arguments, command_line);
    case kImport: return Import(arguments, command_line);
    case kReduce: return Reduce(arguments);
    case kExport: break;
  }
  return ExportCommand(arguments.inputs.front(), arguments.format.value_or(""),
                       arguments.out.value_or(""), arguments.fabric);
}

}  // namespace

int TraceCommand(const TraceArguments& arguments, const std::vector<std::string>& command_line) {
  ReserveStandardStreams();
  return Conclude(Run(arguments, command_line));
}

}  // namespace fauxnic
