#pragma once

#include <string>

#include <absl/status/statusor.h>

#include "core/address.h"
#include "verbs_shim/channel/client.h"

namespace fauxnic {

inline constexpr const char* kNoFabric =
    "there is no fabric here; this works only within a `fauxnic run` that emulates one";

// The address of the fabric that this process runs in, or an empty one.
std::string SurroundingFabric();

// An IP address as it is, or the IPv4 address of a host's number or name.
absl::StatusOr<IpAddress> ParseHostAddress(const std::string& text);

// Connects `client` to the surrounding fabric, as the host that `address` leads to.
absl::StatusOr<HostId> JoinHostBehind(const IpAddress& address, channel::Client& client);

}  // namespace fauxnic
