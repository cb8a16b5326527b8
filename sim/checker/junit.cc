#include "sim/checker/junit.h"

#include <simdjson.h>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "sim/checker/findings.h"

namespace fauxnic {
namespace {

// A path need not be UTF-8, and XML has no way to hold most control characters.
std::string Escaped(const std::string& text) {
  const bool unicode = simdjson::validate_utf8(text);
  std::string xml;
  for (const unsigned char letter : text) {
    if (letter == '<' || letter == '>' || letter == '&' || letter == '"') {
      absl::StrAppend(&xml, "&#", int{letter}, ";");
    } else {
      const bool unfit = (letter < ' ' && letter != '\n') || (letter >= 0x80 && !unicode);
      xml += unfit ? '?' : static_cast<char>(letter);
    }
  }
  return xml;
}

}  // namespace

std::string JunitOf(const std::vector<Finding>& findings, channel::FlawSet checked) {
  constexpr auto kCases = static_cast<size_t>(channel::Flaw::kLeak) + 1;
  std::string cases;
  int failures = 0;
  int skipped = 0;
  for (size_t flaw = 0; flaw < kCases; ++flaw) {
    const std::string kind(channel::kFlawNames[flaw]);
    const Finding* first = nullptr;
    std::string details;
    for (const Finding& finding : findings) {
      if (finding.kind != kind) continue;
      if (first == nullptr) first = &finding;
      details += Escaped(TextOf(finding)) + "\n";
    }
    std::string body;
    if (!checked.Has(static_cast<channel::Flaw>(flaw))) {
      ++skipped;
      body = "<skipped message=\"suppressed\"/>";
    } else if (first != nullptr && first->note) {
      body = absl::StrCat("<system-out>", details, "</system-out>");
    } else if (first != nullptr) {
      ++failures;
      body = absl::StrFormat("<failure type=\"%s\" message=\"%s\">%s</failure>", kind,
                             Escaped(first->message), details);
    }
    absl::StrAppendFormat(&cases,
                          "    <testcase classname=\"fauxnic.check\" name=\"%s\">%s</testcase>\n",
                          kind, body);
  }
  return absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"fauxnic.check\" tests=\"%d\" failures=\"%d\" errors=\"0\" "
      "skipped=\"%d\">\n"
      "%s  </testsuite>\n</testsuites>\n",
      kCases, failures, skipped, cases);
}

}  // namespace fauxnic
