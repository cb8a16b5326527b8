#pragma once

#include <string>

#include <absl/status/statusor.h>

#include "sim/launcher/say.h"
#include "sim/report/output_file.h"

// How a command ends, unless it runs another program and leaves the low statuses to that.
namespace fauxnic {

inline constexpr int kBadOutcome = 1;
inline constexpr int kBadInput = 2;

// Each of these gives the exit status, and says what went wrong.

inline int Conclude(const absl::Status& status) {
  if (status.ok()) return 0;
  SayWhy(status);
  return kBadInput;
}

inline int Conclude(const absl::StatusOr<int>& exit_status) {
  return exit_status.ok() ? *exit_status : Conclude(exit_status.status());
}

// Writes the text on standard output.
inline int Print(const absl::StatusOr<std::string>& text) {
  return Conclude(text.ok() ? WriteToStandardOutput(*text) : text.status());
}

}  // namespace fauxnic
