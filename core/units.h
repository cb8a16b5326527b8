#pragma once

#include <fauxnic/units.h>  // IWYU pragma: export

namespace fauxnic {

// The range of any link that a user gives.
inline constexpr Rate kSlowestLink = Rate::BitsPerSecond(1'000'000);
inline constexpr Rate kFastestLink = Rate::Gbps(10'000);

}  // namespace fauxnic
