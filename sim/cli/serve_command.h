#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/cli/live_arguments.h"

namespace fauxnic {

// The options of `fauxnic serve`, as typed.
struct ServeArguments {
  LiveArguments live;
  std::optional<std::string> socket;
};

// Returns the exit status.
int ServeCommand(const ServeArguments& arguments, std::vector<std::string> command_line);

}  // namespace fauxnic
