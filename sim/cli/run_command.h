#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/cli/live_arguments.h"

namespace fauxnic {

// The options of `fauxnic run`, as typed.
struct RunArguments {
  std::vector<std::string> command;
  LiveArguments live;
  std::vector<std::string> live_options_given;  // The names of those that went into `live`.
  std::optional<std::string> attach;
  std::optional<std::string> backend;
  std::optional<std::string> clock;
  std::optional<std::string> timeout;
  std::optional<std::string> explore;
  bool lend = false;
};

// Checks them all before anything runs. Returns the exit status.
int RunCommand(const RunArguments& arguments, std::vector<std::string> command_line);

}  // namespace fauxnic
