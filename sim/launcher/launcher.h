#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/units.h"
#include "sim/launcher/backend.h"
#include "sim/launcher/recording.h"
#include "sim/live/server.h"

namespace fauxnic {

// Those of env(1) and timeout(1), and one more.
namespace exit_status {
inline constexpr int kObjection = 123;
inline constexpr int kTimedOut = 124;
inline constexpr int kFailed = 125;
inline constexpr int kCannotRun = 126;
inline constexpr int kNotFound = 127;
}  // namespace exit_status

struct RunOptions {
  std::vector<std::string> command;  // Empty if the run is lent to the test harness.
  std::unique_ptr<Backend> existing_backend;
  ServerOptions server;  // Of the fabric that the run starts, if there is no existing backend.
  WantedTrace trace;
  std::optional<Time> timeout;
  bool require_traffic = false;
};

// `fauxnic run` and `fauxnic record`. Returns the exit status, or dies of the signal that the
// command died of.
//
//   launcher ── keeper ─┬─ fabric, if the run has its own
//                       └─ command
//
// The keeper does the work. The launcher is there to be killed: whichever of the two survives the
// other ends the rest, so even SIGKILL leaves nothing behind.
int Launch(const RunOptions& options);

// Returns a child's exit status, or dies of the signal that it died of.
int EndLike(int wait_status);

// A keeper, a fabric or a collector can't itself be a program on the virtual clock.
absl::Status CheckInRealTime();

}  // namespace fauxnic
