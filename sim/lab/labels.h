#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "sim/lab/study.h"

namespace fauxnic {

using Settings = std::map<std::string, std::string>;

// "(unset)" if it lacks the key.
std::string ValueOf(const Settings& settings, const std::string& key);

// In alphabetical order.
std::vector<std::string> KeysThatDiffer(std::span<const Settings* const> settings);

// Makes a study of runs that have figures but no values yet. Those that differ only by seed get the
// same values, which are of the settings that tell the groups apart.
Study LabelBySettings(std::vector<Study::Run> runs);

}  // namespace fauxnic
