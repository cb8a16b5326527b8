#include "core/assignments.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <sstream>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <toml++/toml.h>

namespace fauxnic {
namespace {

constexpr size_t kMaxFileSize = 1 << 20;

using AssignmentsByLine = std::multimap<uint32_t, Assignment>;

// Values are kept as text, so that a file and --set are read by the same code.
std::string TextOf(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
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
      lines.emplace(number, Assignment{key, TextOf(node), absl::StrCat(name, ":", number)});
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

}  // namespace

absl::StatusOr<std::vector<Assignment>> ParseToml(std::string_view text, const std::string& name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return absl::InvalidArgumentError(absl::StrCat(name, ": is UTF-16; save it as UTF-8"));
  }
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
  for (auto& [number, assignment] : lines) assignments.push_back(std::move(assignment));
  return assignments;
}

absl::StatusOr<std::vector<Assignment>> ReadTomlFile(const std::string& path) {
  const auto close = [](FILE* file) { (void)std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "re"));
  std::string text(kMaxFileSize + 1, '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    return absl::NotFoundError(absl::StrCat("cannot read ", path, ": ", std::strerror(errno)));
  }
  if (text.size() > kMaxFileSize) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": is larger than the limit of 1MiB"));
  }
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
