#include "tests/support/damage.h"

#include <array>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

namespace fauxnic::test {

uint64_t TellingNumber(RandomStream& random) {
  constexpr std::array kPowers = {6, 7, 8, 10, 12, 15, 16, 20, 23, 24, 31, 32, 40, 63};
  if (random.Chance(0.7)) return random.Below(20);
  if (random.Chance(0.1)) return UINT64_MAX;
  return (uint64_t{1} << kPowers[random.Below(kPowers.size())]) + random.Below(3) - 1;
}

void ChangeANumber(std::string& line, RandomStream& random) {
  constexpr const char* kDigits = "0123456789";
  size_t start = line.find_first_of(kDigits, random.Below(line.size() + 1));
  if (start == std::string::npos) return;
  start = line.find_last_not_of(kDigits, start) + 1;
  line.replace(start, line.find_first_not_of(kDigits, start) - start,
               std::to_string(TellingNumber(random)));
}

void DamageText(std::string& text, RandomStream& random) {
  if (random.Chance(0.6)) return ChangeANumber(text, random);
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  Rearrange(lines, random);
  text = absl::StrJoin(lines, "\n");
}

void InsertLine(std::string& text, const std::string& line, RandomStream& random) {
  text.insert(std::min(text.find('\n', random.Below(text.size() + 1)), text.size()), "\n" + line);
}

}  // namespace fauxnic::test
