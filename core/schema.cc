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

// Bounds the search for a suggestion.
constexpr size_t kLongestKey = 200;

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

std::string Folded(std::string_view typed) {
  return absl::AsciiStrToLower(std::string(typed.substr(0, kLongestKey)));
}

template <typename T, typename Parse, typename Format>
auto Within(T least, T most, Parse parse, Format format) {
  return [=](const std::string& text) -> absl::StatusOr<T> {
    FAUXNIC_ASSIGN_OR_RETURN(const T value, parse(text));
    if (value >= least && value <= most) return value;
    return absl::OutOfRangeError(absl::StrCat(format(value), " is out of range; it must be from ",
                                              format(least), " to ", format(most)));
  };
}

absl::Status NotAmong(const std::string& text, const std::vector<std::string>& allowed) {
  return absl::InvalidArgumentError(
      absl::StrCat("\"", text, "\" is not one of: ", absl::StrJoin(allowed, ", ")));
}

template <typename Parse, typename Format>
auto Among(std::vector<uint64_t> allowed, Parse parse, Format format) {
  return [=, allowed = std::move(allowed)](const std::string& text) -> absl::StatusOr<uint64_t> {
    FAUXNIC_ASSIGN_OR_RETURN(const uint64_t value, parse(text));
    if (std::ranges::find(allowed, value) != allowed.end()) return value;
    std::vector<std::string> names;
    names.reserve(allowed.size());
    for (const uint64_t choice : allowed) names.push_back(absl::StrCat(format(choice)));
    return NotAmong(text, names);
  };
}

uint64_t AsCount(uint64_t count) { return count; }

template <typename T>
constexpr bool kIsOptional = false;
template <typename T>
constexpr bool kIsOptional<std::optional<T>> = true;

}  // namespace

template <typename Field, typename Parse, typename Show>
void Schema::Add(std::string key, Field& field, Parse parse, Show show) {
  auto assign = [&field, parse = std::move(parse)](const Assignment& assignment) -> absl::Status {
    if constexpr (kIsOptional<Field>) {
      field.reset();
      if (assignment.value == "auto") return absl::OkStatus();
    }
    FAUXNIC_ASSIGN_OR_RETURN(field, parse(assignment.value));
    return absl::OkStatus();
  };
  auto value = [&field, show]() -> Value {
    if constexpr (kIsOptional<Field>) {
      return field ? Value(show(*field)) : Value("auto");
    } else {
      return show(field);
    }
  };
  settings_.push_back({std::move(key), std::move(assign), value});
}

template <typename Field>
void Schema::Count(std::string key, Field& field, uint64_t least, uint64_t most) {
  Add(std::move(key), field, Within(least, most, ParseCount, AsCount), AsCount);
}
template void Schema::Count(std::string, uint8_t&, uint64_t, uint64_t);
template void Schema::Count(std::string, uint32_t&, uint64_t, uint64_t);
template void Schema::Count(std::string, uint64_t&, uint64_t, uint64_t);
template void Schema::Count(std::string, std::optional<uint32_t>&, uint64_t, uint64_t);
template void Schema::Count(std::string, std::optional<uint64_t>&, uint64_t, uint64_t);

template <typename Field>
void Schema::Size(std::string key, Field& field, uint64_t least, uint64_t most) {
  Add(std::move(key), field, Within(least, most, ParseSize, FormatSize), FormatSize);
}
template void Schema::Size(std::string, uint64_t&, uint64_t, uint64_t);
template void Schema::Size(std::string, std::optional<uint64_t>&, uint64_t, uint64_t);

template <typename Field>
void Schema::Duration(std::string key, Field& field, Time least, Time most) {
  Add(std::move(key), field, Within(least, most, ParseTime, FormatTime), FormatTime);
}
template void Schema::Duration(std::string, Time&, Time, Time);
template void Schema::Duration(std::string, std::optional<Time>&, Time, Time);

template <typename Field>
void Schema::Bandwidth(std::string key, Field& field, Rate least, Rate most) {
  Add(std::move(key), field, Within(least, most, ParseRate, FormatRate), FormatRate);
}
template void Schema::Bandwidth(std::string, Rate&, Rate, Rate);
template void Schema::Bandwidth(std::string, std::optional<Rate>&, Rate, Rate);

void Schema::CountAmong(std::string key, uint32_t& field, std::vector<uint32_t> allowed) {
  Add(std::move(key), field, Among({allowed.begin(), allowed.end()}, ParseCount, AsCount), AsCount);
}

void Schema::SizeAmong(std::string key, uint64_t& field, std::vector<uint64_t> allowed) {
  Add(std::move(key), field, Among(std::move(allowed), ParseSize, FormatSize), FormatSize);
}

void Schema::Hertz(std::string key, uint64_t& field, uint64_t least, uint64_t most) {
  Add(std::move(key), field, Within(least, most, ParseFrequency, FormatFrequency), FormatFrequency);
}

void Schema::Number(std::string key, double& field, double least, double most) {
  Add(std::move(key), field, Within(least, most, ParseNumber, std::identity()), std::identity());
}

void Schema::Flag(std::string key, bool& field) {
  const auto parse = [](const std::string& text) -> absl::StatusOr<bool> {
    if (text != "true" && text != "false") return NotAmong(text, {"true", "false"});
    return text == "true";
  };
  Add(std::move(key), field, parse, std::identity());
}

void Schema::Text(std::string key, std::string& field) {
  const auto parse = [](const std::string& text) { return absl::StatusOr<std::string>(text); };
  Add(std::move(key), field, parse, std::identity());
}

void Schema::Path(std::string key, std::string& field, std::string built_in) {
  auto assign = [&field, built_in = std::move(built_in)](const Assignment& assignment) {
    field = assignment.value == built_in ? built_in : assignment.AsPath();
    return absl::OkStatus();
  };
  settings_.push_back({std::move(key), std::move(assign), [&field] { return field; }});
}

void Schema::AddChoice(std::string key, std::span<const std::string_view> names,
                       std::function<void(size_t)> store, std::function<size_t()> load) {
  auto assign = [names, store = std::move(store)](const Assignment& assignment) {
    const auto found = std::ranges::find(names, assignment.value);
    if (found == names.end()) return NotAmong(assignment.value, {names.begin(), names.end()});
    store(found - names.begin());
    return absl::OkStatus();
  };
  settings_.push_back({std::move(key), std::move(assign),
                       [names, load = std::move(load)] { return std::string(names[load()]); }});
}

absl::Status Schema::Apply(const std::vector<Assignment>& assignments) {
  for (const Assignment& assignment : assignments) FAUXNIC_RETURN_IF_ERROR(Apply(assignment));
  return absl::OkStatus();
}

absl::Status Schema::Apply(const Assignment& assignment) {
  if (assignment.kind != Assignment::Kind::kValue) return ApplyTable(assignment);
  const auto setting = std::ranges::find(settings_, assignment.key, &Setting::key);
  if (setting == settings_.end()) return RefuseUnknown(assignment);
  setting->origin = assignment.origin;
  const absl::Status status = setting->assign(assignment);
  return status.ok() ? status : Refuse(assignment.key, std::string(status.message()));
}

absl::Status Schema::ApplyTable(const Assignment& table) const {
  const auto refuse = [&](const std::string& why) {
    return absl::InvalidArgumentError(absl::StrCat(table.origin, ": ", why));
  };
  std::vector<std::string> tables;
  for (const Setting& setting : settings_) {
    const std::string& key = setting.key;
    if (key == table.key) return refuse(absl::StrCat(scope_, key, ": takes a value, not a table"));
    for (size_t dot = key.find('.'); dot < key.size(); dot = key.find('.', dot + 1)) {
      tables.push_back(key.substr(0, dot));
    }
  }
  if (tables.empty()) return RefuseUnknown(table);
  const std::string nearest = NearestSpelling(table.key, tables);
  if (nearest != table.key) {
    return refuse(absl::StrCat("unknown table \"", scope_, table.key, "\"; did you mean \"", scope_,
                               nearest, "\"?"));
  }
  if (table.kind == Assignment::Kind::kEmptyTable) return absl::OkStatus();
  return refuse(absl::StrCat("there is only one ", nearest, " table; write [", nearest, "]"));
}

absl::Status Schema::RefuseUnknown(const Assignment& assignment) const {
  std::vector<std::string> keys;
  keys.reserve(settings_.size());
  for (const Setting& setting : settings_) keys.push_back(setting.key);
  const std::string nearest = NearestSpelling(assignment.key, keys);
  std::string message = absl::StrCat(assignment.origin, ": unknown key \"", scope_, assignment.key,
                                     "\"; did you mean \"", scope_, nearest, "\"?");
  // The key may be right for another kind of entry, and then a near spelling is no help.
  if (!scope_.empty() && !Resembles(assignment.key, nearest)) {
    absl::StrAppend(&message, " This entry takes: ", absl::StrJoin(keys, ", "));
  }
  return absl::InvalidArgumentError(message);
}

const std::string& Schema::OriginOf(std::string_view key) const {
  return std::ranges::find(settings_, key, &Setting::key)->origin;
}

absl::Status Schema::Refuse(std::string_view key, const std::string& why) const {
  const std::string& origin = OriginOf(key).empty() ? origin_ : OriginOf(key);
  return absl::InvalidArgumentError(
      absl::StrCat(origin, origin.empty() ? "" : ": ", scope_, std::string(key), ": ", why));
}

Schema::Values Schema::values() const {
  Values values;
  values.reserve(settings_.size());
  for (const Setting& setting : settings_) values.emplace_back(setting.key, setting.value());
  return values;
}

std::string NearestSpelling(std::string_view typed, const std::vector<std::string>& known) {
  const std::string folded = Folded(typed);
  return *std::ranges::min_element(
      known, {}, [&](const std::string& word) { return KeyDistance(folded, Folded(word)); });
}

bool Resembles(std::string_view typed, std::string_view known) {
  return EditDistance(Folded(typed), Folded(known)) <= 2;
}

std::string TextOf(const Schema::Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* number = std::get_if<double>(&value)) return FormatNumber(*number);
  return std::to_string(std::get<uint64_t>(value));
}

}  // namespace fauxnic
