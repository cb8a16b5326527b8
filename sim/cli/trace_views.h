#pragma once

#include <cstdint>
#include <string>

#include "sim/cli/fabric_arguments.h"

// Views of a trace that need the model. Each says what went wrong, and returns the exit status. Of
// the fabric's options they heed --config, --seed, --set and --plugin.
namespace fauxnic {

// Prints the life of the request that was posted on that line.
int ShowRequestCommand(const std::string& trace, uint64_t line, const FabricArguments& fabric);

// `format` is perfetto, pcap or csv. If it is empty, the name of `out` tells.
int ExportCommand(const std::string& trace, const std::string& format, const std::string& out,
                  const FabricArguments& fabric);

}  // namespace fauxnic
