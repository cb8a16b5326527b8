#pragma once

#include <sys/types.h>

#include <chrono>
#include <compare>

#include "sim/launcher/launcher.h"
#include "sim/launcher/processes.h"

namespace fauxnic {

// Programs that lose their fabric get a fatal event, and this long to act on it.
inline constexpr std::chrono::seconds kTimeToNoticeFailure{3};

// What the launcher sends for each signal that it gets.
struct RelayedSignal {
  int number;
  pid_t sender;
  auto operator<=>(const RelayedSignal&) const = default;
};

// Runs the fabric and the command. Returns how the launcher should end, as a wait status.
// `launcher` is a socket, which reaches its end if the launcher dies.
int Keep(const RunOptions& options, const Signals& signals, int launcher);

}  // namespace fauxnic
