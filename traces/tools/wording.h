#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.h"
#include "traces/objects.h"

// What the tools print for people.
namespace fauxnic::trace {

// What a tool has to tell, beside any trace that it writes.
struct Findings {
  void Warn(const std::optional<std::string>& warning) {
    if (warning) warnings.push_back(*warning);
  }

  std::string text;
  std::vector<std::string> warnings;
};

// Such as "1 line" and "2 lines".
std::string Counted(uint64_t count, std::string_view noun);
// Such as "-1.25 ms".
std::string Roughly(Time time);
// Such as "QP 0x11 at 127.0.0.2".
std::string QpAt(uint32_t qpn, const Destination& where);
// An address that a context's peers are likely to use.
Destination AddressOf(const Open& context);
std::string NameOf(const Destination& where);

// Spells control characters as JSON does, so that no text from a trace can steer a terminal.
std::string Printable(std::string_view text);

}  // namespace fauxnic::trace
