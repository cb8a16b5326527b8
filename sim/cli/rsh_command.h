#pragma once

#include <string>
#include <vector>

namespace fauxnic {

struct RshArguments {
  std::string host;
  std::vector<std::string> command;
};

// Becomes a shell that runs the command on that host. It returns an exit status only if it can't.
int RshCommand(const RshArguments& arguments);

}  // namespace fauxnic
