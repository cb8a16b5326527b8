#include "core/quantity.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include "core/status_macros.h"

namespace fauxnic {
namespace {

struct Unit {
  const char* name;
  uint64_t scale;
};

struct Dimension {
  const char* noun;
  const char* example;
  std::span<const Unit> units;    // For printing too, in increasing order.
  std::span<const Unit> aliases;  // For reading only.
};

constexpr uint64_t kKilo = 1000;
constexpr uint64_t kMega = kKilo * kKilo;
constexpr uint64_t kGiga = kMega * kKilo;
constexpr uint64_t kTera = kGiga * kKilo;

constexpr auto kTimeUnits =
    std::to_array<Unit>({{"ps", 1}, {"ns", kKilo}, {"us", kMega}, {"ms", kGiga}, {"s", kTera}});
constexpr auto kTimeAliases = std::to_array<Unit>({{"\u00b5s", kMega},
                                                   {"\u03bcs", kMega},
                                                   {"sec", kTera},
                                                   {"m", 60 * kTera},
                                                   {"min", 60 * kTera},
                                                   {"h", 3600 * kTera}});
constexpr auto kRateUnits = std::to_array<Unit>(
    {{"bps", 1}, {"kbps", kKilo}, {"Mbps", kMega}, {"Gbps", kGiga}, {"Tbps", kTera}});
constexpr auto kRateAliases =
    std::to_array<Unit>({{"k", kKilo}, {"M", kMega}, {"G", kGiga}, {"T", kTera}});
constexpr auto kSizeUnits = std::to_array<Unit>(
    {{"B", 1}, {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}, {"TiB", uint64_t{1} << 40}});
constexpr auto kSizeAliases =
    std::to_array<Unit>({{"kB", kKilo}, {"MB", kMega}, {"GB", kGiga}, {"TB", kTera}});
constexpr auto kFrequencyUnits =
    std::to_array<Unit>({{"Hz", 1}, {"kHz", kKilo}, {"MHz", kMega}, {"GHz", kGiga}});

constexpr Dimension kTime = {"duration", "10us, 500ms or 30s", kTimeUnits, kTimeAliases};
constexpr Dimension kRate = {"rate", "25Gbps or 100Mbps", kRateUnits, kRateAliases};
constexpr Dimension kSize = {"size", "512B, 64KiB or 1MB", kSizeUnits, kSizeAliases};
constexpr Dimension kFrequency = {"frequency", "500MHz or 1GHz", kFrequencyUnits, {}};

struct Reading {
  long double number = 0;
  std::string unit;
};

absl::Status Refuse(std::string_view text, const std::string& why) {
  return absl::InvalidArgumentError(absl::StrCat("\"", std::string(text), "\" ", why));
}

absl::StatusOr<Reading> Split(std::string_view text, const Dimension& dimension) {
  const std::string trimmed = Trimmed(text);
  const char* const end = trimmed.data() + trimmed.size();
  Reading reading;
  const auto [rest, error] = std::from_chars(trimmed.data(), end, reading.number);
  if (error != std::errc() || !std::isfinite(reading.number)) {
    return Refuse(text, absl::StrCat("is not a ", dimension.noun, " such as ", dimension.example));
  }
  if (reading.number < 0) return Refuse(text, "is negative");
  reading.unit = Trimmed({rest, end});
  if (reading.unit.empty()) {
    return Refuse(text, absl::StrCat("needs a unit, as in ", dimension.example));
  }
  return reading;
}

absl::StatusOr<uint64_t> Scale(std::string_view text, const Reading& reading,
                               const Dimension& dimension) {
  for (const std::span<const Unit> units : {dimension.units, dimension.aliases}) {
    for (const Unit& unit : units) {
      if (absl::AsciiStrToLower(unit.name) != absl::AsciiStrToLower(reading.unit)) continue;
      const long double value = std::round(reading.number * static_cast<long double>(unit.scale));
      if (value >= 0x1p63L) return Refuse(text, "is too large");
      return static_cast<uint64_t>(value);
    }
  }
  return Refuse(text, absl::StrCat("has no known unit for a ", dimension.noun, "; write it like ",
                                   dimension.example));
}

std::string Format(uint64_t value, const Dimension& dimension) {
  const Unit* best = dimension.units.data();
  for (const Unit& unit : dimension.units) {
    if (value != 0 && value % unit.scale == 0) best = &unit;
  }
  return absl::StrCat(value / best->scale, best->name);
}

}  // namespace

std::string Trimmed(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace({text.data(), text.size()}));
}

absl::StatusOr<Time> ParseTime(std::string_view text) {
  FAUXNIC_ASSIGN_OR_RETURN(const Reading reading, Split(text, kTime));
  FAUXNIC_ASSIGN_OR_RETURN(const uint64_t picoseconds, Scale(text, reading, kTime));
  return Time(picoseconds);
}

absl::StatusOr<Rate> ParseRate(std::string_view text) {
  FAUXNIC_ASSIGN_OR_RETURN(Reading reading, Split(text, kRate));
  std::string& unit = reading.unit;
  if (unit.ends_with("B") || unit.ends_with("B/s") || unit.ends_with("Bps")) {
    return Refuse(text, absl::StrCat("could mean bytes or bits; give bits, as in ", kRate.example));
  }
  for (const std::string_view bits_per_second : {"bit/s", "b/s", "bit"}) {
    if (unit.ends_with(bits_per_second)) {
      unit.replace(unit.size() - bits_per_second.size(), bits_per_second.size(), "bps");
    }
  }
  FAUXNIC_ASSIGN_OR_RETURN(const uint64_t bits, Scale(text, reading, kRate));
  return Rate::BitsPerSecond(bits);
}

absl::StatusOr<uint64_t> ParseSize(std::string_view text) {
  FAUXNIC_ASSIGN_OR_RETURN(const Reading reading, Split(text, kSize));
  if (reading.unit.ends_with("b")) {
    return Refuse(text,
                  absl::StrCat("could mean bits or bytes; give bytes, as in ", kSize.example));
  }
  return Scale(text, reading, kSize);
}

absl::StatusOr<uint64_t> ParseFrequency(std::string_view text) {
  FAUXNIC_ASSIGN_OR_RETURN(const Reading reading, Split(text, kFrequency));
  return Scale(text, reading, kFrequency);
}

absl::StatusOr<double> ParseNumber(std::string_view text) {
  const std::string trimmed = Trimmed(text);
  const char* const end = trimmed.data() + trimmed.size();
  double number = 0;
  const auto [rest, error] = std::from_chars(trimmed.data(), end, number);
  if (error != std::errc() || rest != end || !std::isfinite(number) || number < 0) {
    return Refuse(text, "is not a number from 0 up, such as 0.25");
  }
  return number;
}

absl::StatusOr<uint64_t> ParseCount(std::string_view text) {
  const std::string trimmed = Trimmed(text);
  const bool hexadecimal = trimmed.starts_with("0x");
  const char* const end = trimmed.data() + trimmed.size();
  uint64_t count = 0;
  const auto [rest, error] =
      std::from_chars(trimmed.data() + (hexadecimal ? 2 : 0), end, count, hexadecimal ? 16 : 10);
  if (error == std::errc::result_out_of_range) return Refuse(text, "is too large");
  if (error != std::errc() || rest != end) return Refuse(text, "is not a whole number from 0 up");
  return count;
}

std::string FormatTime(Time time) { return Format(time.count(), kTime); }
std::string FormatRate(Rate rate) { return Format(rate.bits_per_second(), kRate); }
std::string FormatSize(uint64_t bytes) { return Format(bytes, kSize); }
std::string FormatFrequency(uint64_t hertz) { return Format(hertz, kFrequency); }

std::string FormatNumber(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), number).ptr};
}

}  // namespace fauxnic
