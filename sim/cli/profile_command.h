#pragma once

#include <string>

namespace fauxnic {

// `fauxnic profile list` and `fauxnic profile show`. Each returns the exit status.
int ListProfilesCommand();
int ShowProfileCommand(const std::string& name_or_path);

}  // namespace fauxnic
