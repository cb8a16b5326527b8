#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/cli/fabric_arguments.h"

namespace fauxnic {

// The options of `fauxnic sweep`, as typed.
struct SweepArguments {
  std::string scenario_file;
  FabricArguments fabric;
  std::vector<std::string> varied;
  std::optional<std::string> seeds;
  std::optional<std::string> jobs;
  std::optional<std::string> folder;
};

// Checks them all before anything runs. Returns the exit status.
int SweepCommand(const SweepArguments& arguments, const std::vector<std::string>& command_line);

}  // namespace fauxnic
