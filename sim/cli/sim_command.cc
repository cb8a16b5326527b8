#include "sim/cli/sim_command.h"

#include <algorithm>
#include <array>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "sim/cli/conclusion.h"
#include "sim/cli/huge_pages.h"
#include "sim/cli/progress_bar.h"
#include "sim/faults/explainer.h"
#include "sim/launcher/interruptions.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"
#include "sim/record/trace_output.h"
#include "sim/report/csv.h"
#include "sim/report/recordings.h"
#include "sim/report/result.h"
#include "sim/report/summary.h"
#include "sim/runner/scenario_run.h"
#include "sim/runner/waveforms.h"
#include "sim/scenario/loader.h"

namespace fauxnic {
namespace {

struct Outputs {
  bool UseStandardOutput() const {
    return std::ranges::any_of(std::array{&result, &csv, &series, &frames, &pcap, &trace},
                               &OutputFile::is_standard_output);
  }

  OutputFile result;
  OutputFile csv;
  OutputFile series;
  OutputFile frames;
  OutputFile pcap;
  OutputFile vcd;
  OutputFile trace;
};

absl::Status CheckOutputsFit(const SimArguments& arguments, const Scenario& scenario) {
  if (arguments.vcd_file && !arguments.vcd_file->ends_with(".vcd")) {
    return absl::InvalidArgumentError("--vcd: the file's name must end in .vcd");
  }
  if (arguments.vcd_file && scenario.config.topology.cables.size() > kMaxTracedCables) {
    return absl::InvalidArgumentError(
        absl::StrCat("--vcd: the limit is ", kMaxTracedCables, " links, and this network has ",
                     scenario.config.topology.cables.size(), "; try --series"));
  }
  constexpr uint64_t kMostFrames = 1 << 24;
  uint64_t frames = 0;
  for (const FlowSpec& flow : scenario.flows) frames += 2 * (flow.working_set / flow.page_size);
  if (arguments.fabric.frames_file && frames > kMostFrames) {
    return absl::InvalidArgumentError(absl::StrCat("--frames: the limit is ", kMostFrames,
                                                   " pages, and this scenario has ", frames));
  }
  return absl::OkStatus();
}

absl::StatusOr<Outputs> OpenOutputsFor(const SimArguments& arguments, const Scenario& scenario) {
  FAUXNIC_RETURN_IF_ERROR(CheckOutputsFit(arguments, scenario));
  const FabricArguments& fabric = arguments.fabric;
  Outputs outputs;
  FAUXNIC_RETURN_IF_ERROR(OpenOutputs({{{"--result", fabric.result_file, outputs.result, true},
                                        {"--csv", arguments.csv_file, outputs.csv, true},
                                        {"--series", arguments.series_file, outputs.series, true},
                                        {"--frames", fabric.frames_file, outputs.frames, true},
                                        {"--pcap", fabric.pcap_file, outputs.pcap, true},
                                        {"--vcd", arguments.vcd_file, outputs.vcd},
                                        {"--record", fabric.recording.file, outputs.trace, true}}},
                                      InputsOf(scenario, fabric)));
  return outputs;
}

void RunToEnd(const SimArguments& arguments, ScenarioRun& run) {
  ProgressBar bar;
  run.on_progress = [&](double done, Time now) {
    bar.Show(done, now);
    return !Interruptions::came();
  };
  Simulation& simulation = run.fabric().simulation();
  Waveforms waveforms(run.fabric());
  HostingOptions hosting = {.lock_step = arguments.lock_step, .vcd_file = {}, .probes = {}};
  if (arguments.vcd_file) {
    hosting = {.lock_step = true, .vcd_file = *arguments.vcd_file, .probes = waveforms.Probes()};
    simulation.observers.push_back(&waveforms);
  }
  RunUnderSystemC(simulation.events, run, hosting);
  std::erase(simulation.observers, &waveforms);
}

// A trace has each process's jetty, and not the flows that share it.
absl::Status CheckRecording(const Scenario& scenario, const RecordingOptions& recording) {
  bool paced = false;
  for (const FlowSpec& flow : scenario.flows) {
    if (flow.transport != Transport::kJetty) continue;
    if (recording.model_events) {
      return absl::InvalidArgumentError("--model-events can't follow a scenario's jetties");
    }
    paced = paced || flow.limit || flow.priority != 0;
  }
  if (paced) Say("warning: the trace won't have the limits and priorities of flows on jetties");
  return absl::OkStatus();
}

// Returns the exit status.
absl::StatusOr<int> Simulate(const Scenario& scenario, const SimArguments& arguments,
                             const std::vector<std::string>& command_line) {
  FAUXNIC_ASSIGN_OR_RETURN(const RecordingOptions recording, arguments.fabric.recording.Check());
  if (!recording.path.empty()) FAUXNIC_RETURN_IF_ERROR(CheckRecording(scenario, recording));
  FAUXNIC_ASSIGN_OR_RETURN(const Outputs outputs, OpenOutputsFor(arguments, scenario));
  const Interruptions interruptions;
  for (const std::string& warning : scenario.config.warnings) Say("warning: " + warning);

  Recordings recordings;
  std::optional<TraceOutput> trace;
  ScenarioRun run(scenario);
  if (outputs.trace) {
    trace.emplace(outputs.trace.fd(), recording,
                  trace::Header{.command = command_line, .settings = scenario.config.given});
    run.RecordTo(*trace, recording.model_events);
  }
  FAUXNIC_RETURN_IF_ERROR(
      recordings.Start(run.fabric().simulation(), outputs.pcap, 0ns, outputs.frames));
  SeriesWriter* const series = outputs.series ? &run.WriteSeriesTo(outputs.series) : nullptr;
  std::optional<Explainer> explainer;
  if (!arguments.fabric.quiet) explainer.emplace(run.fabric(), Say);
  RunToEnd(arguments, run);
  explainer.reset();

  // One file that can't be written doesn't lose the others.
  const Report report = run.Finish(command_line);
  absl::Status written = recordings.Flush();
  if (trace) written.Update(trace->Finish());
  if (series != nullptr) written.Update(series->Flush());
  if (outputs.result) written.Update(WriteResult(report, outputs.result));
  if (outputs.csv) written.Update(WriteFlowTable(report, outputs.csv));
  if (!outputs.UseStandardOutput()) written.Update(WriteToStandardOutput(Summarise(report)));
  for (const std::string& trouble : ListTroubles(report)) Say(trouble);
  const std::vector<std::string> misses = ListMisses(report.faults);
  for (const std::string& miss : misses) Say(miss);
  FAUXNIC_RETURN_IF_ERROR(written);
  return report.outcome == Outcome::kComplete && misses.empty() ? 0 : kBadOutcome;
}

}  // namespace

absl::StatusOr<Scenario> LoadScenarioWith(const std::string& file, const FabricArguments& fabric,
                                          const std::vector<Assignment>& last) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto before, fabric.FromFile());
  FAUXNIC_ASSIGN_OR_RETURN(auto after, fabric.Overrides());
  after.insert(after.end(), last.begin(), last.end());
  return LoadScenario(file, before, after, fabric.plugins);
}

std::vector<NamedInput> InputsOf(const Scenario& scenario, const FabricArguments& fabric) {
  std::vector<NamedInput> inputs = fabric.InputsOf(scenario.config);
  for (const std::string& file : scenario.input_files) inputs.push_back({"the scenario", file});
  for (const TraceSpec& trace : scenario.traces) inputs.push_back({"the trace", trace.path});
  return inputs;
}

absl::Status SimulateQuietly(const Scenario& scenario, const std::vector<std::string>& command_line,
                             const OutputFile& result) {
  ScenarioRun run(scenario);
  RunUnderSystemC(run.fabric().simulation().events, run);
  return WriteResult(run.Finish(command_line), result);
}

int SimCommand(const SimArguments& arguments, const std::vector<std::string>& command_line) {
  ReserveStandardStreams();
  AskForHugePages();
  return RunScenario(LoadScenarioWith(arguments.input_file, arguments.fabric), arguments,
                     command_line);
}

int RunScenario(const absl::StatusOr<Scenario>& scenario, const SimArguments& arguments,
                const std::vector<std::string>& command_line) {
  return Conclude(scenario.ok() ? Simulate(*scenario, arguments, command_line) : scenario.status());
}

}  // namespace fauxnic
