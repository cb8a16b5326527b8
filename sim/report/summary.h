#pragma once

#include <string>
#include <vector>

#include "core/units.h"
#include "sim/report/report.h"

namespace fauxnic {

// A screenful, for people.
std::string Summarise(const Report& report);

// A line for each flow or port that went wrong, up to a screenful.
std::vector<std::string> ListTroubles(const Report& report);

// A line for each fault that should have fired, and never did.
std::vector<std::string> ListMisses(const std::vector<FaultTally>& faults);

// With four significant digits, as in "184.8 us".
std::string Readable(Time time);

}  // namespace fauxnic
