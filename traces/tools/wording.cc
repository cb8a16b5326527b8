#include "traces/tools/wording.h"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "core/address_text.h"

namespace fauxnic::trace {

std::string Counted(uint64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", std::string(noun), count == 1 ? "" : "s");
}

std::string Roughly(Time time) {
  constexpr std::array<std::pair<Time, const char*>, 3> kUnits = {
      {{1s, "s"}, {1ms, "ms"}, {1us, "us"}}};
  for (const auto& [unit, name] : kUnits) {
    if (std::chrono::abs(time) < unit) continue;
    return absl::StrFormat("%.3f %s", InNanoseconds(time) / InNanoseconds(unit), name);
  }
  return absl::StrCat(time / 1ns, " ns");
}

std::string QpAt(uint32_t qpn, const Destination& where) {
  return absl::StrFormat("QP %#x at %s", qpn, NameOf(where));
}

Destination AddressOf(const Open& context) {
  auto gid = std::ranges::find_if(context.gids, &IpAddress::is_ipv4);
  if (gid == context.gids.end()) {
    gid =
        std::ranges::find_if(context.gids, [](const IpAddress& one) { return one != IpAddress{}; });
  }
  return {.dgid = gid == context.gids.end() ? std::nullopt : std::optional(*gid),
          .dlid = context.lid};
}

std::string NameOf(const Destination& where) {
  return where.dgid ? FormatAddress(*where.dgid) : absl::StrCat("LID ", where.dlid);
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (size_t i = 0; i < text.size(); ++i) {
    // In UTF-8 the second set of control characters runs from C2 80 to C2 9F.
    const bool is_c1 = text[i] == '\xc2' && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    const auto letter = static_cast<unsigned char>(text[is_c1 ? ++i : i]);
    if (is_c1 || letter < ' ' || letter == 0x7f) {
      absl::StrAppendFormat(&printable, "\\u%04x", letter);
    } else {
      printable += text[i];
    }
  }
  return printable;
}

}  // namespace fauxnic::trace
