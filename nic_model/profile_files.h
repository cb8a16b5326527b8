#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"
#include "nic_model/profile.h"

namespace fauxnic {

std::vector<std::string> BuiltInProfileNames();

// `choice` has a built-in profile's name, or a path: one with a slash, or that ends in ".toml".
absl::StatusOr<Profile> LoadProfile(const Assignment& choice);

// The text of a file that gives the whole profile, with the comment that came with each figure.
absl::StatusOr<std::string> ShowProfile(const Assignment& choice);

}  // namespace fauxnic
