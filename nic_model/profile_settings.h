#pragma once

#include <string>

#include "core/schema.h"
#include "nic_model/profile.h"

namespace fauxnic {

// Adds the settings that a profile's file gives and a configuration may override, with `prefix`
// before each key.
void BindProfile(Schema& schema, const std::string& prefix, Profile& profile);

}  // namespace fauxnic
