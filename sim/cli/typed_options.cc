#include "sim/cli/typed_options.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "core/quantity.h"
#include "core/status_macros.h"

namespace fauxnic {

absl::StatusOr<size_t> Choose(const char* option, const std::optional<std::string>& given,
                              std::span<const std::string_view> names) {
  const auto found = given ? std::ranges::find(names, *given) : names.begin();
  if (found != names.end()) return found - names.begin();
  return absl::InvalidArgumentError(
      absl::StrCat(option, ": \"", given.value_or(""), "\" is not one of ",
                   absl::StrJoin(std::vector<std::string>(names.begin(), names.end()), ", ")));
}

absl::StatusOr<uint64_t> CountOf(const char* option, const std::string& text, uint64_t most) {
  const uint64_t count = ParseCount(text).value_or(0);
  if (count >= 1 && count <= most) return count;
  return absl::InvalidArgumentError(
      absl::StrCat(option, ": \"", text, "\" is not a whole number from 1 to ", most));
}

absl::StatusOr<Time> ParseTimeout(const std::string& text) {
  FAUXNIC_ASSIGN_OR_RETURN(const Time timeout, OfOption("--timeout", ParseTime(text)));
  if (timeout > 0s) return timeout;
  return absl::InvalidArgumentError("--timeout: must be above zero");
}

void AppendWithout(std::initializer_list<std::string_view> options,
                   std::span<const std::string> words, std::vector<std::string>& command) {
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string option = words[i].substr(0, words[i].find('='));
    if (std::ranges::find(options, option) == options.end()) {
      command.push_back(words[i]);
    } else if (option == words[i]) {
      ++i;
    }
  }
}

}  // namespace fauxnic
