#pragma once

#include <sys/types.h>

#include <string>

#include <absl/status/statusor.h>

#include "sim/live/server.h"

namespace fauxnic {

// What gives a command its device.
class Backend {
 public:
  virtual ~Backend() = default;

  // Where the shim finds the fabric. It is empty if the command is to have no shim.
  virtual std::string address() const = 0;
  virtual bool checks() const { return false; }
  virtual bool speaks_urma() const { return false; }

  // A fabric's death shows as the end of this child, or as a hang-up on this descriptor.
  virtual pid_t pid() const { return 0; }
  virtual int lifeline() const { return -1; }
  virtual absl::Status ExplainDeath(int /*wait_status*/) { return absl::OkStatus(); }

  // The run has no more use for it.
  virtual absl::StatusOr<ServerSummary> Stop(Outcome /*outcome*/) { return ServerSummary{}; }
};

}  // namespace fauxnic
