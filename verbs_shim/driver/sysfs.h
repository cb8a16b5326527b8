#pragma once

#include <string_view>

#include <absl/status/statusor.h>

#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/driver/device.h"

namespace fauxnic::driver {

// What the kernel would show for `device` at a normalised path. No file exists on disk, so none can
// be left behind.
absl::StatusOr<channel::ReadNode::Reply> ReadNode(const Device& device, std::string_view path);

}  // namespace fauxnic::driver
