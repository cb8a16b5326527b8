#pragma once

#include <optional>
#include <string>

namespace fauxnic {

struct WaitArguments {
  std::string listening;
  std::optional<std::string> timeout;
};

// Returns the exit status.
int WaitCommand(const WaitArguments& arguments);

}  // namespace fauxnic
