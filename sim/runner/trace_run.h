#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"
#include "core/simulation.h"
#include "traces/line_source.h"
#include "traces/writer.h"

namespace fauxnic {

struct QuietReplay {
  std::vector<Assignment> before = {};  // From --config.
  std::vector<Assignment> after = {};   // From --seed, --fault and --set.
  std::vector<std::string> plugins = {};
  bool injects_errors = false;
  std::function<void(Simulation&)> attach = nullptr;  // To add observers.
  trace::Sink* record = nullptr;  // Gets the trace with the replay's times, and with model events.
};

// Gives the divergence's description, if there was one. It does without SystemC, so a process can
// call it many times.
absl::StatusOr<std::optional<std::string>> ReplayQuietly(std::shared_ptr<const trace::File> file,
                                                         const QuietReplay& options);

}  // namespace fauxnic
