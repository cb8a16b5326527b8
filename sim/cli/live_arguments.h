#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "sim/cli/fabric_arguments.h"
#include "sim/live/server.h"

namespace fauxnic {

// The options of a fabric for live programs, as typed.
struct LiveArguments {
  // Tells the user of any warnings.
  absl::StatusOr<ServerOptions> Configure(std::vector<std::string> command_line) const;
  // This empties the files, so it comes after every other check.
  absl::Status OpenOutputsOf(ServerOptions& options, OutputFile& trace,
                             const std::vector<NamedInput>& other_inputs = {}) const;

  FabricArguments fabric;
  std::optional<std::string> hosts;
  bool require_traffic = false;
  bool check = false;
  std::vector<std::string> suppressed;
  std::optional<std::string> junit_file;
};

}  // namespace fauxnic
