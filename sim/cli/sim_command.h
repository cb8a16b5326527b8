#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/cli/fabric_arguments.h"

namespace fauxnic {

// The options of `fauxnic sim`, as typed.
struct SimArguments {
  std::string scenario_file;
  FabricArguments fabric;
  std::optional<std::string> csv_file;
  std::optional<std::string> series_file;
  std::optional<std::string> vcd_file;
  bool lock_step = false;
};

// Checks them all before anything runs. Returns the exit status.
int SimCommand(const SimArguments& arguments, const std::vector<std::string>& command_line);

}  // namespace fauxnic
