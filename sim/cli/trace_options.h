#pragma once

#include <string>
#include <vector>

#include "sim/cli/options.h"

namespace fauxnic {

struct TraceArguments {};

inline CLI::App& AddTrace(CLI::App& app, TraceArguments&) { return *app.add_subcommand("trace"); }
inline int TraceCommand(const TraceArguments&, const std::vector<std::string>&) {
  return kBadInput;
}

}  // namespace fauxnic
