#pragma once

#include <string>

#include <absl/status/statusor.h>

#include "sim/launcher/backend.h"

namespace fauxnic {

// The machine's own RDMA devices, which need nothing from us.
class Hardware final : public Backend {
 public:
  // The file of one that this user can open, or why there is none.
  static absl::StatusOr<std::string> FindDevice();

  std::string address() const override { return ""; }
};

}  // namespace fauxnic
