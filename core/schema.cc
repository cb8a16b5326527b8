#include "core/schema.h"

#include <algorithm>
#include <numeric>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "core/quantity.h"
#include "core/status_macros.h"

namespace fauxnic {
namespace {

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replace = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replace, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

std::string_view LastPart(std::string_view key) { return key.substr(key.rfind('.') + 1); }

// The last part counts double, so that a key under the wrong table is still recognised.
size_t KeyDistance(std::string_view typed, std::string_view key) {
  return EditDistance(typed, key) + (2 * EditDistance(LastPart(typed), LastPart(key)));
}

template <typename T, typename Format>
absl::Status CheckRange(T value, T least, T most, Format format) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat(format(value), " is out of range; it must be from ",
                                            format(least), " to ", format(most)));
}

template <typename T>
absl::Status CheckAmong(const T& value, const std::vector<T>& allowed) {
  if (std::ranges::find(allowed, value) != allowed.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("\"", value, "\" is not one of: ", absl::StrJoin(allowed, ", ")));
}

template <typename T, typename Parse, typename Format>
auto QuantityAssigner(T& field, T least, T most, Parse parse, Format format) {
  return [=, &field](const std::string& text) -> absl::Status {
    FAUXNIC_ASSIGN_OR_RETURN(const T value, parse(text));
    FAUXNIC_RETURN_IF_ERROR(CheckRange(value, least, most, format));
    field = value;
    return absl::OkStatus();
  };
}

}  // namespace

void Schema::AddCount(std::string key, uint64_t least, uint64_t most,
                      std::function<void(uint64_t)> store, std::function<Value()> value) {
  auto assign = [=, store = std::move(store)](const std::string& text) -> absl::Status {
    FAUXNIC_ASSIGN_OR_RETURN(const uint64_t count, ParseCount(text));
    FAUXNIC_RETURN_IF_ERROR(CheckRange(count, least, most, std::identity()));
    store(count);
    return absl::OkStatus();
  };
  settings_.push_back({std::move(key), std::move(assign), std::move(value)});
}

void Schema::CountAmong(std::string key, uint32_t& field, std::vector<uint32_t> allowed) {
  auto assign = [&field, allowed = std::move(allowed)](const std::string& text) -> absl::Status {
    FAUXNIC_ASSIGN_OR_RETURN(const uint64_t count, ParseCount(text));
    FAUXNIC_RETURN_IF_ERROR(CheckAmong(count, {allowed.begin(), allowed.end()}));
    field = static_cast<uint32_t>(count);
    return absl::OkStatus();
  };
  settings_.push_back({std::move(key), std::move(assign), [&field] { return uint64_t{field}; }});
}

void Schema::Size(std::string key, uint64_t& field, uint64_t least, uint64_t most) {
  settings_.push_back({std::move(key), QuantityAssigner(field, least, most, ParseSize, FormatSize),
                       [&field] { return FormatSize(field); }});
}

void Schema::Duration(std::string key, Time& field, Time least, Time most) {
  settings_.push_back({std::move(key), QuantityAssigner(field, least, most, ParseTime, FormatTime),
                       [&field] { return FormatTime(field); }});
}

void Schema::Bandwidth(std::string key, Rate& field, Rate least, Rate most) {
  settings_.push_back({std::move(key), QuantityAssigner(field, least, most, ParseRate, FormatRate),
                       [&field] { return FormatRate(field); }});
}

void Schema::Text(std::string key, std::string& field) {
  auto assign = [&field](const std::string& text) {
    field = text;
    return absl::OkStatus();
  };
  settings_.push_back({std::move(key), assign, [&field] { return field; }});
}

void Schema::TextAmong(std::string key, std::string& field, std::vector<std::string> allowed) {
  auto assign = [&field, allowed = std::move(allowed)](const std::string& text) -> absl::Status {
    FAUXNIC_RETURN_IF_ERROR(CheckAmong(text, allowed));
    field = text;
    return absl::OkStatus();
  };
  settings_.push_back({std::move(key), std::move(assign), [&field] { return field; }});
}

absl::Status Schema::Apply(const std::vector<Assignment>& assignments) {
  for (const Assignment& assignment : assignments) FAUXNIC_RETURN_IF_ERROR(Apply(assignment));
  return absl::OkStatus();
}

absl::Status Schema::Apply(const Assignment& assignment) {
  const auto setting = std::ranges::find(settings_, assignment.key, &Setting::key);
  if (setting == settings_.end()) {
    const std::string typed = absl::AsciiStrToLower(assignment.key);
    const auto nearest = std::ranges::min_element(
        settings_, {}, [&](const Setting& known) { return KeyDistance(typed, known.key); });
    return absl::InvalidArgumentError(absl::StrCat(assignment.origin, ": unknown key \"",
                                                   assignment.key, "\"; did you mean \"",
                                                   nearest->key, "\"?"));
  }
  const absl::Status status = setting->assign(assignment.value);
  if (status.ok()) return absl::OkStatus();
  return {status.code(),
          absl::StrCat(assignment.origin, ": ", assignment.key, ": ", status.message())};
}

std::vector<std::pair<std::string, Schema::Value>> Schema::Values() const {
  std::vector<std::pair<std::string, Value>> values;
  values.reserve(settings_.size());
  for (const Setting& setting : settings_) values.emplace_back(setting.key, setting.value());
  return values;
}

}  // namespace fauxnic
