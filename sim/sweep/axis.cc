#include "sim/sweep/axis.h"

#include <algorithm>
#include <set>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"

namespace fauxnic {
namespace {

absl::Status Refuse(const std::string& key, const std::string& why) {
  return absl::InvalidArgumentError(absl::StrCat("--vary: ", key, ": ", why));
}

std::string KeyOf(const std::string& text) { return Trimmed(text.substr(0, text.find('='))); }

absl::StatusOr<Axis> ParseAxis(const std::string& text) {
  const size_t equals = text.find('=');
  Axis axis = {.key = KeyOf(text), .values = {""}};
  if (equals == std::string::npos || axis.key.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("--vary: \"", text, "\" is not KEY=A,B,C"));
  }
  if (axis.key == "seed") return Refuse(axis.key, "use --seeds N, and --seed for the first");
  bool quoted = false;
  for (const char letter : text.substr(equals + 1)) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (letter == ',' && !quoted) {
      axis.values.emplace_back();
    } else {
      axis.values.back() += letter;
    }
  }
  if (quoted) return Refuse(axis.key, "a quote is never closed");
  std::set<std::string> seen;
  for (std::string& value : axis.values) {
    value = Trimmed(value);
    if (value.empty()) return Refuse(axis.key, "a value is empty");
    if (!seen.insert(value).second) {
      return Refuse(axis.key, absl::StrCat("\"", value, "\" is listed twice"));
    }
  }
  return axis;
}

}  // namespace

absl::StatusOr<std::vector<Axis>> ParseAxes(std::span<const std::string> texts,
                                            std::span<const std::string> settings) {
  std::vector<Axis> axes;
  for (const std::string& text : texts) {
    FAUXNIC_ASSIGN_OR_RETURN(Axis axis, ParseAxis(text));
    if (std::ranges::find(axes, axis.key, &Axis::key) != axes.end()) {
      return Refuse(axis.key, "is varied twice; put all its values in one list");
    }
    if (std::ranges::find(settings, axis.key, KeyOf) != settings.end()) {
      return Refuse(axis.key, "is also given to --set, which would have no effect");
    }
    axes.push_back(std::move(axis));
  }
  return axes;
}

}  // namespace fauxnic
