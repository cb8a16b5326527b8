#pragma once

#include <optional>
#include <string>

#include <absl/status/statusor.h>

#include "sim/record/trace_output.h"

namespace fauxnic {

// The options that ask for a trace, as typed.
struct RecordingArguments {
  absl::StatusOr<RecordingOptions> Check() const;
  bool given() const { return file || keep || stop_on || model_events || payloads; }

  std::optional<std::string> file;
  std::optional<std::string> keep;
  std::optional<std::string> stop_on;
  bool model_events = false;
  bool payloads = false;
};

}  // namespace fauxnic
