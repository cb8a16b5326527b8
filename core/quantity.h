#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "core/units.h"

namespace fauxnic {

// Without the white space at its ends.
std::string Trimmed(std::string_view text);

// Quantities as people write them: "1.5us", "100 Gb/s", "100G", "64KiB". A missing or ambiguous
// unit is an error that says what to write.
absl::StatusOr<Time> ParseTime(std::string_view text);
absl::StatusOr<Rate> ParseRate(std::string_view text);
absl::StatusOr<uint64_t> ParseSize(std::string_view text);
absl::StatusOr<uint64_t> ParseFrequency(std::string_view text);

// A whole number without a unit, decimal or "0x" hexadecimal.
absl::StatusOr<uint64_t> ParseCount(std::string_view text);
// Any number from 0 up, without a unit.
absl::StatusOr<double> ParseNumber(std::string_view text);

// Each uses the largest unit that is exact, and parses back to the same value.
std::string FormatTime(Time time);
std::string FormatRate(Rate rate);
std::string FormatSize(uint64_t bytes);
std::string FormatFrequency(uint64_t hertz);
std::string FormatNumber(double number);

}  // namespace fauxnic
