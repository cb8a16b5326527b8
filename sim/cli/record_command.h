#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/cli/recording_arguments.h"

namespace fauxnic {

// The options of `fauxnic record`, as typed.
struct RecordArguments {
  std::vector<std::string> command;
  RecordingArguments recording;
  std::optional<std::string> timeout;
};

// Checks them all before anything runs. Returns the exit status.
int RecordCommand(const RecordArguments& arguments, std::vector<std::string> command_line);

}  // namespace fauxnic
