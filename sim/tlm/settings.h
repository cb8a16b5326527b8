#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/address.h"
#include "sim/fabric/config.h"

namespace fauxnic::systemc {

// Each setting is "key=value". Those that describe more than one NIC and its cable are refused.
absl::StatusOr<Config> ConfigFor(HostId host, const std::string& profile,
                                 const std::vector<std::string>& settings);

}  // namespace fauxnic::systemc
