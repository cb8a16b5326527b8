#pragma once

#include <string>

#include <absl/status/statusor.h>

#include "sim/cli/fabric_arguments.h"
#include "sim/launcher/launcher.h"

namespace fauxnic {

// Writes the text on standard output, or says why not. Returns the exit status.
inline int Print(const absl::StatusOr<std::string>& text) {
  const absl::Status status = text.ok() ? WriteToStandardOutput(*text) : text.status();
  if (status.ok()) return 0;
  Say(std::string(status.message()));
  return kBadInput;
}

}  // namespace fauxnic
