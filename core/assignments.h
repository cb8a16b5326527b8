#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

namespace fauxnic {

// One "key = value" from a file or the command line.
struct Assignment {
  enum class Kind : uint8_t {
    kValue,
    kEmptyTable,  // It sets nothing, but may be misspelt.
    kEntry,       // One table of an array, as in [[flow]].
  };

  // The value as a path, which in a file is relative to that file.
  std::string AsPath() const;

  std::string key;  // Dotted.
  std::string value;
  std::string origin;  // For messages: "fabric.toml:3" or "--set".
  std::string file = {};
  std::string comment = {};  // At the end of its line.
  Kind kind = Kind::kValue;
  std::vector<Assignment> members = {};  // Of an entry. Their keys start from it.
};

absl::Status RefuseAt(const std::string& origin, const std::string& why);

// Flattens a TOML document, in the order of its lines. `name` is used in origins.
absl::StatusOr<std::vector<Assignment>> ParseToml(std::string_view text, const std::string& name);
absl::StatusOr<std::vector<Assignment>> ReadTomlFile(const std::string& path);

// Reads "KEY=VALUE" as given to `option`.
absl::StatusOr<Assignment> ParseAssignment(const std::string& text, const std::string& option);

}  // namespace fauxnic
