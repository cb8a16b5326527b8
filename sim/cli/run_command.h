#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/cli/fabric_arguments.h"

namespace fauxnic {

// The options of `fauxnic run`, as typed.
struct RunArguments {
  std::vector<std::string> command;
  FabricArguments fabric;
  std::optional<std::string> hosts;
  std::optional<std::string> timeout;
  bool require_traffic = false;
};

// Checks them all before anything runs. Returns the exit status.
int RunCommand(const RunArguments& arguments, std::vector<std::string> command_line);

}  // namespace fauxnic
