#pragma once

#include <fauxnic/units.h>  // IWYU pragma: export

namespace fauxnic {

constexpr double InGbps(Rate rate) { return static_cast<double>(rate.bits_per_second()) / 1e9; }

// The range of any link that a user gives.
inline constexpr Rate kSlowestLink = Rate::BitsPerSecond(1'000'000);
inline constexpr Rate kFastestLink = Rate::Gbps(10'000);

}  // namespace fauxnic
