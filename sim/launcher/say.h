#pragma once

#include <string_view>

#include <absl/status/status.h>

namespace fauxnic {

// Writes a line on stderr.
void Say(std::string_view message);
void SayWhy(const absl::Status& failure);

}  // namespace fauxnic
