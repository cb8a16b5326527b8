#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "core/address.h"

// What tells one host from another, so that middleware doesn't go round the NIC by shared memory.
// The only host of a fabric keeps the machine's identity.
namespace fauxnic::shim {

using HostName = std::array<char, 24>;  // Zero-terminated.

HostName NameOf(HostId host);

// The host that would have this name, whether or not the fabric has that many.
std::optional<HostId> HostNamed(const char* name);

// Whether the fabric has this host, and others.
bool HasOwnIdentity(HostId host);

// The content of /proc/sys/kernel/hostname or random/boot_id, if this host has its own.
std::optional<std::string> IdentityFile(std::string_view path);

}  // namespace fauxnic::shim
