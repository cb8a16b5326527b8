#include "core/assignments.h"

#include <algorithm>
#include <array>
#include <map>
#include <sstream>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <toml++/toml.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "core/text_file.h"

namespace fauxnic {
namespace {

constexpr size_t kMaxFileSize = 1 << 20;

using AssignmentsByLine = std::multimap<uint32_t, Assignment>;

// Values are kept as text, so that a file and --set are read by the same code.
std::string TextOf(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return FormatNumber(number->get());
  std::ostringstream printed;
  node.visit([&](const auto& value) { printed << value; });
  return printed.str();
}

// What toml++ says of a bare 25Gbps, 1.5us, star or 100 G.
bool SuggestsMissingQuotes(const std::string& complaint) {
  return std::ranges::any_of(
      std::array{"decimal integer", "floating-point", "value type", "expected a comment"},
      [&](const char* sign) { return complaint.find(sign) != std::string::npos; });
}

// One that holds a quote may be the end of a string instead, and is passed over.
std::string CommentIn(const std::string& line) {
  const size_t mark = line.find_last_of("#\"");
  return mark < line.size() && line[mark] == '#' ? Trimmed(line.substr(mark + 1)) : "";
}

class Flattener {
 public:
  Flattener(std::string_view text, std::string name)
      : rows_(absl::StrSplit(std::string(text), '\n')), name_(std::move(name)) {}

  std::vector<Assignment> Flatten(const toml::table& table) const {
    AssignmentsByLine lines;
    Collect(table, "", lines);
    std::vector<Assignment> assignments;
    assignments.reserve(lines.size());
    for (auto& [number, assignment] : lines) assignments.push_back(std::move(assignment));
    return assignments;
  }

 private:
  void Collect(const toml::table& table, const std::string& prefix,
               AssignmentsByLine& lines) const {
    for (const auto& [part, node] : table) {
      const std::string key = prefix + std::string(part.str());
      if (node.is_array_of_tables()) {
        for (const toml::node& element : *node.as_array()) {
          Assignment& entry = Add(key, element, lines);
          entry.kind = Assignment::Kind::kEntry;
          entry.members = Flatten(*element.as_table());
        }
      } else if (!node.is_table()) {
        Add(key, node, lines).value = TextOf(node);
      } else if (node.as_table()->empty()) {
        Add(key, node, lines).kind = Assignment::Kind::kEmptyTable;
      } else {
        Collect(*node.as_table(), key + ".", lines);
      }
    }
  }

  Assignment& Add(const std::string& key, const toml::node& node, AssignmentsByLine& lines) const {
    const uint32_t number = node.source().begin.line;
    Assignment assignment{key, "", absl::StrCat(name_, ":", number), name_,
                          CommentIn(rows_[number - 1])};
    return lines.emplace(number, std::move(assignment))->second;
  }

  std::vector<std::string> rows_;
  std::string name_;
};

}  // namespace

std::string Assignment::AsPath() const {
  if (value.empty() || value.starts_with('/')) return value;
  return file.substr(0, file.rfind('/') + 1) + value;
}

absl::Status RefuseAt(const std::string& origin, const std::string& why) {
  return absl::InvalidArgumentError(absl::StrCat(origin, ": ", why));
}

absl::StatusOr<std::vector<Assignment>> ParseToml(std::string_view text, const std::string& name) {
  try {
    return Flattener(text, name).Flatten(toml::parse(text));
  } catch (const toml::parse_error& error) {
    const std::string why(error.description());
    return absl::InvalidArgumentError(
        absl::StrCat(name, ":", error.source().begin.line, ": ", why,
                     SuggestsMissingQuotes(why) ? " (text and quantities go in quotes)" : ""));
  }
}

absl::StatusOr<std::vector<Assignment>> ReadTomlFile(const std::string& path) {
  FAUXNIC_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, kMaxFileSize));
  return ParseToml(text, path);
}

absl::StatusOr<Assignment> ParseAssignment(const std::string& text, const std::string& option) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) {
    return absl::InvalidArgumentError(absl::StrCat(option, ": \"", text, "\" is not KEY=VALUE"));
  }
  std::string value = Trimmed(text.substr(equals + 1));
  if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"')) {
    value = value.substr(1, value.size() - 2);
  }
  return Assignment{.key = Trimmed(text.substr(0, equals)), .value = value, .origin = option};
}

}  // namespace fauxnic
