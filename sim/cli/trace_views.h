#pragma once

#include <cstdint>
#include <string>

#include <absl/status/statusor.h>

#include "sim/cli/fabric_arguments.h"
#include "sim/replay/options.h"
#include "sim/runner/trace_run.h"

// Views of a trace that need the model. The commands give an exit status.
namespace fauxnic {

// It heeds --config, --set, --plugin, --fault and --seed.
absl::StatusOr<QuietReplay> QuietReplayFrom(const FabricArguments& fabric, replay::Errors errors);

// Prints the life of the request that was posted on that line.
absl::StatusOr<int> ShowRequestCommand(const std::string& trace, uint64_t line,
                                       const FabricArguments& fabric);

// `format` is perfetto, pcap or csv. If it is empty, the name of `out` tells.
absl::StatusOr<int> ExportCommand(const std::string& trace, const std::string& format,
                                  const std::string& out, const FabricArguments& fabric);

}  // namespace fauxnic
