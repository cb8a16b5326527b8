#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/cli/sim_command.h"

namespace fauxnic {

// The options of `fauxnic replay`, as typed.
struct ReplayArguments {
  SimArguments sim;
  std::vector<std::string> sim_options_given;  // The names of those that went into `sim`.
  std::optional<std::string> timing;
  std::optional<std::string> errors;
  std::optional<std::string> backend;
};

// Returns the exit status.
int ReplayCommand(const ReplayArguments& arguments, const std::vector<std::string>& command_line);

}  // namespace fauxnic
