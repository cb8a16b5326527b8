#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/cli/fabric_arguments.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

// The options of `fauxnic sim`, as typed.
struct SimArguments {
  std::string input_file;  // A scenario, or for a replay a trace.
  FabricArguments fabric;
  std::optional<std::string> csv_file;
  std::optional<std::string> series_file;
  std::optional<std::string> vcd_file;
  bool lock_step = false;
};

// Checks them all before anything runs. Returns the exit status.
int SimCommand(const SimArguments& arguments, const std::vector<std::string>& command_line);

// The same for a scenario that comes from elsewhere.
int RunScenario(const absl::StatusOr<Scenario>& scenario, const SimArguments& arguments,
                const std::vector<std::string>& command_line);

// The parts that each point of a sweep shares with it. `last` overrides even --set.
absl::StatusOr<Scenario> LoadScenarioWith(const std::string& file, const FabricArguments& fabric,
                                          const std::vector<Assignment>& last = {});
std::vector<NamedInput> InputsOf(const Scenario& scenario, const FabricArguments& fabric);
absl::Status SimulateQuietly(const Scenario& scenario, const std::vector<std::string>& command_line,
                             const OutputFile& result);

}  // namespace fauxnic
