#include "sim/cli/sweep_command.h"

#include <algorithm>
#include <filesystem>
#include <thread>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "sim/cli/conclusion.h"
#include "sim/cli/huge_pages.h"
#include "sim/cli/sim_command.h"
#include "sim/cli/typed_options.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"
#include "sim/sweep/sweep.h"

namespace fauxnic {
namespace {

constexpr uint64_t kMaxJobs = 1000;  // Each takes a file descriptor, of usually 1,024.

class ScenarioSimulator final : public Simulator {
 public:
  ScenarioSimulator(const SweepArguments& arguments, const std::vector<std::string>& command_line)
      : arguments_(arguments), command_line_(command_line) {}

  // The sweep's own command line, less all that a result must not depend on.
  std::vector<std::string> CommandFor(const std::vector<Assignment>& assignments) const override {
    std::vector<std::string> command = {"fauxnic", "sim"};
    const auto options_end = std::ranges::find(command_line_, "--");
    AppendWithout({"--vary", "--seeds", "--seed", "--jobs", "--out"},
                  {command_line_.begin() + 2, options_end}, command);
    for (const Assignment& assignment : assignments) {
      command.insert(command.end(), {"--set", absl::StrCat(assignment.key, "=", assignment.value)});
    }
    command.insert(command.end(), options_end, command_line_.end());
    return command;
  }

  absl::StatusOr<Inputs> Inspect(const std::vector<Assignment>& assignments) const override {
    FAUXNIC_ASSIGN_OR_RETURN(const Scenario scenario, Load(assignments));
    Inputs inputs = {
        .seed = scenario.config.seed, .files = {}, .warnings = scenario.config.warnings};
    for (const NamedInput& input : InputsOf(scenario, arguments_.fabric)) {
      if (!input.path.empty()) inputs.files.push_back(input.path);
    }
    return inputs;
  }

  absl::Status Run(const std::vector<Assignment>& assignments,
                   const OutputFile& result) const override {
    AskForHugePages();
    FAUXNIC_ASSIGN_OR_RETURN(const Scenario scenario, Load(assignments));
    return SimulateQuietly(scenario, CommandFor(assignments), result);
  }

 private:
  absl::StatusOr<Scenario> Load(const std::vector<Assignment>& assignments) const {
    return LoadScenarioWith(arguments_.scenario_file, arguments_.fabric, assignments);
  }

  const SweepArguments& arguments_;
  const std::vector<std::string>& command_line_;
};

absl::StatusOr<bool> CheckAndRun(const SweepArguments& arguments, Worker worker) {
  Sweep sweep;
  sweep.title = std::filesystem::path(arguments.scenario_file).filename();
  sweep.folder = arguments.folder.value_or("");
  FAUXNIC_ASSIGN_OR_RETURN(sweep.axes, ParseAxes(arguments.varied, arguments.fabric.settings));
  FAUXNIC_ASSIGN_OR_RETURN(sweep.seeds,
                           CountOf("--seeds", arguments.seeds.value_or("1"), kMaxPoints));
  if (arguments.jobs) {
    FAUXNIC_ASSIGN_OR_RETURN(worker.jobs, CountOf("--jobs", *arguments.jobs, kMaxJobs));
  }
  return RunSweep(sweep, worker);
}

}  // namespace

int SweepCommand(const SweepArguments& arguments, const std::vector<std::string>& command_line) {
  ReserveStandardStreams();
  const ScenarioSimulator simulator(arguments, command_line);
  const Rank rank = Rank::OfThisProcess();
  const absl::StatusOr<bool> all_complete =
      CheckAndRun(arguments, {.simulator = simulator, .rank = rank, .jobs = {}});
  if (all_complete.ok()) return *all_complete ? 0 : kBadOutcome;

  const std::string why(all_complete.status().message());
  const bool interrupted = absl::IsCancelled(all_complete.status());
  if (rank.leads()) {
    Say(why);
  } else if (!interrupted) {
    // Rank 0 most likely has the same to say, and mpirun would kill it if this one ended first.
    std::this_thread::sleep_for(kPatienceWithLeader);
    Say(absl::StrCat("rank ", rank.number.value_or(0), ": ", why));
  }
  return interrupted ? kBadOutcome : kBadInput;
}

}  // namespace fauxnic
