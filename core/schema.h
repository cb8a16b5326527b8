#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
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
  using Value = std::variant<uint64_t, std::string>;

  template <std::unsigned_integral Field>
  void Count(std::string key, Field& field, uint64_t least, uint64_t most) {
    AddCount(
        std::move(key), least, most,
        [&field](uint64_t value) { field = static_cast<Field>(value); },
        [&field] { return Value(uint64_t{field}); });
  }
  void CountAmong(std::string key, uint32_t& field, std::vector<uint32_t> allowed);
  void Size(std::string key, uint64_t& field, uint64_t least, uint64_t most);
  void Duration(std::string key, Time& field, Time least, Time most);
  void Bandwidth(std::string key, Rate& field, Rate least, Rate most);
  void Text(std::string key, std::string& field);
  void TextAmong(std::string key, std::string& field, std::vector<std::string> allowed);

  // Later assignments win. An error names the origin, the key and the nearest valid spelling.
  absl::Status Apply(const std::vector<Assignment>& assignments);

  std::vector<std::pair<std::string, Value>> Values() const;

 private:
  struct Setting {
    std::string key;
    std::function<absl::Status(const std::string&)> assign;
    std::function<Value()> value;
  };

  void AddCount(std::string key, uint64_t least, uint64_t most, std::function<void(uint64_t)> store,
                std::function<Value()> value);
  absl::Status Apply(const Assignment& assignment);

  std::vector<Setting> settings_;
};

}  // namespace fauxnic
