#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

#include "core/units.h"

// Options as the user typed them. Each refusal names its option.
namespace fauxnic {

template <typename T>
absl::StatusOr<T> OfOption(const char* option, absl::StatusOr<T> value) {
  if (value.ok()) return value;
  return absl::InvalidArgumentError(absl::StrCat(option, ": ", value.status().message()));
}

// Gives an index into `names`, of which the first is the default.
absl::StatusOr<size_t> Choose(const char* option, const std::optional<std::string>& given,
                              std::span<const std::string_view> names);

// From 1 to `most`.
absl::StatusOr<uint64_t> CountOf(const char* option, const std::string& text, uint64_t most);

absl::StatusOr<Time> ParseTimeout(const std::string& text);

// Appends `words` to `command`, less these options and their values.
void AppendWithout(std::initializer_list<std::string_view> options,
                   std::span<const std::string> words, std::vector<std::string>& command);

}  // namespace fauxnic
