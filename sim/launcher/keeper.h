#pragma once

#include <sys/types.h>

#include <chrono>

#include "sim/launcher/launcher.h"
#include "sim/launcher/processes.h"

namespace fauxnic {

// Programs that lose their fabric get a fatal event, and this long to act on it.
inline constexpr std::chrono::seconds kTimeToNoticeFailure{3};

struct Parent {
  pid_t pid;
  int socket;  // Reaches its end when the parent dies.
};

// Runs the fabric and the command. Returns how the launcher should end, as a wait status.
int Keep(const RunOptions& options, const Signals& signals, const Parent& launcher);

}  // namespace fauxnic
