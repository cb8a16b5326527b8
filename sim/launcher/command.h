#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

// Our own files, under names that PATH and LD_PRELOAD accept for as long as this lives.
struct Installation {
  // They are found relative to this program, so an installed tree can be moved.
  static absl::StatusOr<Installation> Find();

  std::string programs;
  std::string shim;
  UniqueFd keeps_names_valid;
};

// Tells the user if the loader will not put the shim into this program. It is run all the same,
// since its children may be within reach.
void WarnIfBeyondPreloading(const std::string& program);

// Without a `fabric_address`, the command gets no shim.
[[noreturn]] void ExecCommand(const std::vector<std::string>& command,
                              const Installation& installation, const std::string& fabric_address);

}  // namespace fauxnic
