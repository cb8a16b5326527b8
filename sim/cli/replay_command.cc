#include "sim/cli/replay_command.h"

#include <array>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "core/status_macros.h"
#include "sim/cli/conclusion.h"
#include "sim/cli/huge_pages.h"
#include "sim/cli/typed_options.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"
#include "sim/replay/hardware_replay.h"
#include "sim/replay/survey.h"
#include "sim/report/summary.h"
#include "sim/scenario/traces.h"

namespace fauxnic {
namespace {

absl::StatusOr<replay::Options> OptionsFrom(const ReplayArguments& arguments) {
  FAUXNIC_ASSIGN_OR_RETURN(const size_t timing,
                           Choose("--timing", arguments.timing, replay::kTimingNames));
  FAUXNIC_ASSIGN_OR_RETURN(const size_t errors,
                           Choose("--errors", arguments.errors, replay::kErrorsNames));
  return replay::Options{.timing = static_cast<replay::Timing>(timing),
                         .errors = static_cast<replay::Errors>(errors)};
}

absl::StatusOr<std::shared_ptr<const replay::Survey>> SurveyOf(const ReplayArguments& arguments) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto file, trace::File::Open(arguments.sim.input_file));
  return replay::Survey::Of(file);
}

absl::StatusOr<Scenario> ScenarioFrom(const ReplayArguments& arguments) {
  const FabricArguments& fabric = arguments.sim.fabric;
  FAUXNIC_ASSIGN_OR_RETURN(const replay::Options options, OptionsFrom(arguments));
  FAUXNIC_ASSIGN_OR_RETURN(const auto before, fabric.FromFile());
  FAUXNIC_ASSIGN_OR_RETURN(const auto after, fabric.Overrides());
  FAUXNIC_ASSIGN_OR_RETURN(const auto survey, SurveyOf(arguments));
  return ScenarioOfTrace(survey, options, before, after, fabric.plugins);
}

absl::StatusOr<int> ReplayOnHardware(const ReplayArguments& arguments) {
  FAUXNIC_ASSIGN_OR_RETURN(replay::Options options, OptionsFrom(arguments));
  std::vector<std::string> unfit = arguments.sim_options_given;
  if (options.errors == replay::Errors::kInject) unfit.emplace_back("--errors inject");
  if (!unfit.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        absl::StrJoin(unfit, " and "), " can't apply to a real device; try --backend sim"));
  }
  FAUXNIC_ASSIGN_OR_RETURN(const auto survey, SurveyOf(arguments));
  if (const auto& warning = survey->warning) Say("warning: " + *warning);
  options.start = 0s;
  FAUXNIC_ASSIGN_OR_RETURN(const replay::HardwareOutcome outcome,
                           replay::ReplayOnHardware(*survey, options));
  FAUXNIC_RETURN_IF_ERROR(WriteToStandardOutput(absl::StrCat(
      "outcome  ", outcome.divergence ? "diverged" : "complete", " on ", outcome.device, " after ",
      Readable(outcome.time), "; ", outcome.completions, " completions were as recorded\n")));
  if (!outcome.divergence) return 0;
  Say(outcome.divergence->description);
  return kBadOutcome;
}

}  // namespace

int ReplayCommand(const ReplayArguments& arguments, const std::vector<std::string>& command_line) {
  constexpr auto kBackends = std::to_array<std::string_view>({"sim", "hardware"});
  ReserveStandardStreams();
  const absl::StatusOr<size_t> backend = Choose("--backend", arguments.backend, kBackends);
  if (!backend.ok()) return Conclude(backend.status());
  if (kBackends[*backend] == "hardware") return Conclude(ReplayOnHardware(arguments));
  AskForHugePages();
  return RunScenario(ScenarioFrom(arguments), arguments.sim, command_line);
}

}  // namespace fauxnic
