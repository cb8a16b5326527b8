#pragma once

#include <string>
#include <vector>

namespace fauxnic {

struct FaultArguments {
  std::vector<std::string> added;
  std::string cleared_kind;
};

// Returns the exit status.
int FaultCommand(const FaultArguments& arguments);

}  // namespace fauxnic
