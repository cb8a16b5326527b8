#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <absl/status/status.h>

#include "core/assignments.h"
#include "core/units.h"

namespace fauxnic {

// Binds keys to the fields of a structure, which must outlive it.
class Schema {
 public:
  using Value = std::variant<uint64_t, double, bool, std::string>;
  using Values = std::vector<std::pair<std::string, Value>>;

  Schema() = default;
  // For one entry of an array. Messages put `scope` before its keys, as in "flow.bulk.", and give
  // the entry's `origin` for a key that has its default.
  Schema(std::string scope, std::string origin)
      : scope_(std::move(scope)), origin_(std::move(origin)) {}

  // A field of a quantity may be a std::optional, which is empty for the text "auto".
  template <typename Field>
  void Count(std::string key, Field& field, uint64_t least, uint64_t most);
  template <typename Field>
  void Size(std::string key, Field& field, uint64_t least, uint64_t most);
  template <typename Field>
  void Duration(std::string key, Field& field, Time least, Time most);
  template <typename Field>
  void Bandwidth(std::string key, Field& field, Rate least, Rate most);

  void CountAmong(std::string key, uint32_t& field, std::vector<uint32_t> allowed);
  void SizeAmong(std::string key, uint64_t& field, std::vector<uint64_t> allowed);
  void Hertz(std::string key, uint64_t& field, uint64_t least, uint64_t most);
  void Number(std::string key, double& field, double least, double most);
  void Flag(std::string key, bool& field);
  void Text(std::string key, std::string& field);
  // Relative to the file that gives it. The word `built_in` is no path, and stays as it is.
  void Path(std::string key, std::string& field, std::string built_in = "");

  // `names` has one for each enumerator, in their order.
  template <typename Enum>
  void Choice(std::string key, Enum& field, std::span<const std::string_view> names) {
    AddChoice(
        std::move(key), names, [&field](size_t index) { field = static_cast<Enum>(index); },
        [&field] { return static_cast<size_t>(field); });
  }

  // Later assignments win. An error names the origin, the key and the nearest valid spelling.
  absl::Status Apply(const std::vector<Assignment>& assignments);
  absl::Status Apply(const Assignment& assignment);

  // Where a key got its value; empty if it has its default.
  const std::string& OriginOf(std::string_view key) const;
  // For a value that is in range, but doesn't go with the others.
  absl::Status Refuse(std::string_view key, const std::string& why) const;

  Values values() const;

 private:
  struct Setting {
    std::string key;
    std::function<absl::Status(const Assignment&)> assign;
    std::function<Value()> value;
    std::string origin = {};
  };

  template <typename Field, typename Parse, typename Show>
  void Add(std::string key, Field& field, Parse parse, Show show);
  void AddChoice(std::string key, std::span<const std::string_view> names,
                 std::function<void(size_t)> store, std::function<size_t()> load);

  absl::Status ApplyTable(const Assignment& table) const;
  absl::Status RefuseUnknown(const Assignment& assignment) const;

  std::string scope_;
  std::string origin_;
  std::vector<Setting> settings_;
};

// The one of `known`, which can't be empty, that was most likely meant.
std::string NearestSpelling(std::string_view typed, const std::vector<std::string>& known);
// Whether the two differ by no more than a slip of the fingers.
bool Resembles(std::string_view typed, std::string_view known);

// As an assignment would give it.
std::string TextOf(const Schema::Value& value);

}  // namespace fauxnic
