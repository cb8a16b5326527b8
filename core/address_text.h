#pragma once

#include <optional>
#include <string>

#include "core/address.h"

namespace fauxnic {

// An IPv4-mapped address is written as IPv4.
std::string FormatAddress(const IpAddress& address);
std::optional<IpAddress> ParseAddress(const std::string& text);

}  // namespace fauxnic
