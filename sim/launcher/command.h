#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

// The shim, under a name that LD_PRELOAD accepts for as long as this lives.
struct Preload {
  // It is found relative to this program, so an installed tree can be moved.
  static absl::StatusOr<Preload> Find();

  std::string path;
  UniqueFd keeps_path_valid;
};

// Tells the user if the loader will not put the shim into this program. It is run all the same,
// since its children may be within reach.
void WarnIfBeyondPreloading(const std::string& program);

[[noreturn]] void ExecCommand(const std::vector<std::string>& command, const Preload& preload,
                              const std::string& fabric_address);

}  // namespace fauxnic
