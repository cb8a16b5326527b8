#include "core/assignments.h"

#include <algorithm>
#include <array>
#include <map>
#include <sstream>
#include <utility>

#include <absl/strings/ascii.h>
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

void Flatten(const toml::table& table, const std::string& prefix, const std::string& name,
             AssignmentsByLine& lines) {
  for (const auto& [part, node] : table) {
    const std::string key = prefix + std::string(part.str());
    if (const toml::table* inner = node.as_table()) {
      Flatten(*inner, key + ".", name, lines);
    } else {
      const uint32_t number = node.source().begin.line;
      lines.emplace(number, Assignment{key, TextOf(node), absl::StrCat(name, ":", number), name});
    }
  }
}

// What toml++ says of a bare 25Gbps, 1.5us, star or 100 G.
bool SuggestsMissingQuotes(const std::string& complaint) {
  return std::ranges::any_of(
      std::array{"decimal integer", "floating-point", "value type", "expected a comment"},
      [&](const char* sign) { return complaint.find(sign) != std::string::npos; });
}

std::string Trimmed(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

// One that holds a quote may be the end of a string instead, and is passed over.
std::string CommentIn(const std::string& line) {
  const size_t mark = line.find_last_of("#\"");
  return mark < line.size() && line[mark] == '#' ? Trimmed(line.substr(mark + 1)) : "";
}

}  // namespace

std::string Assignment::AsPath() const {
  if (value.empty() || value.starts_with('/')) return value;
  return file.substr(0, file.rfind('/') + 1) + value;
}

absl::StatusOr<std::vector<Assignment>> ParseToml(std::string_view text, const std::string& name) {
  AssignmentsByLine lines;
  try {
    Flatten(toml::parse(text), "", name, lines);
  } catch (const toml::parse_error& error) {
    const std::string why(error.description());
    return absl::InvalidArgumentError(
        absl::StrCat(name, ":", error.source().begin.line, ": ", why,
                     SuggestsMissingQuotes(why) ? " (text and quantities go in quotes)" : ""));
  }
  std::vector<Assignment> assignments;
  assignments.reserve(lines.size());
  const std::vector<std::string> rows = absl::StrSplit(std::string(text), '\n');
  for (auto& [number, assignment] : lines) {
    assignment.comment = CommentIn(rows[number - 1]);
    assignments.push_back(std::move(assignment));
  }
  return assignments;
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
