#include "nic_model/profile_files.h"

#include <algorithm>
#include <array>
#include <string_view>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "core/schema.h"
#include "core/status_macros.h"
#include "nic_model/profile_settings.h"

namespace fauxnic {
namespace {

struct ProfileFile {
  std::string_view name;
  std::string_view text;
};

constexpr auto kProfileFiles = std::to_array<ProfileFile>({
#include "built_in_profiles.inc"
});

constexpr std::string_view kBase = kProfileFiles.front().name;
constexpr uint64_t kFormat = 1;
constexpr int kLongestChain = 16;

bool NamesAFile(const Assignment& choice) {
  return choice.value.find('/') != std::string::npos || choice.value.ends_with(".toml");
}

absl::Status Refuse(const Assignment& choice, absl::string_view why) {
  return absl::InvalidArgumentError(choice.origin.empty()
                                        ? std::string(why)
                                        : absl::StrCat(choice.origin, ": ", choice.key, ": ", why));
}

absl::StatusOr<std::vector<Assignment>> ReadOne(const Assignment& choice) {
  if (NamesAFile(choice)) {
    absl::StatusOr<std::vector<Assignment>> read = ReadTomlFile(choice.AsPath());
    return absl::IsNotFound(read.status()) ? Refuse(choice, read.status().message()) : read;
  }
  const auto* const file = std::ranges::find(kProfileFiles, choice.value, &ProfileFile::name);
  if (file != kProfileFiles.end()) return ParseToml(file->text, choice.value + ".toml");
  return Refuse(choice, absl::StrCat("\"", choice.value, "\" is not one of: ",
                                     absl::StrJoin(BuiltInProfileNames(), ", "),
                                     "; nor a path that ends in .toml"));
}

// A profile with those that it extends, the most basic first.
struct Chain {
  std::vector<Assignment> assignments;
  std::vector<std::string> files;
};

absl::StatusOr<Chain> ReadChain(Assignment choice) {
  Chain chain;
  for (int length = 0; length < kLongestChain; ++length) {
    FAUXNIC_ASSIGN_OR_RETURN(const std::vector<Assignment> own, ReadOne(choice));
    const auto format = std::ranges::find(own, "format", &Assignment::key);
    if (format != own.end() && format->value != std::to_string(kFormat)) {
      return Refuse(*format, absl::StrCat("this release reads only format ", kFormat));
    }
    chain.assignments.insert(chain.assignments.begin(), own.begin(), own.end());
    if (NamesAFile(choice)) chain.files.push_back(choice.AsPath());
    if (choice.value == kBase) return chain;
    const auto parent = std::ranges::find(own, "extends", &Assignment::key);
    choice = parent != own.end() ? *parent : Assignment{"", std::string(kBase), ""};
  }
  return Refuse(choice, absl::StrCat("profiles extend each other in a circle, or more than ",
                                     kLongestChain, " deep"));
}

Schema FileSchemaOf(Profile& profile) {
  Schema schema;
  schema.Text("description", profile.description);
  schema.Bandwidth("port_rate", profile.port_rate, kSlowestLink, kFastestLink);
  BindProfile(schema, "", profile);
  return schema;
}

absl::StatusOr<Profile> ProfileFrom(const Chain& chain) {
  Profile profile;
  profile.files = chain.files;
  std::string read_already;
  Schema schema = FileSchemaOf(profile);
  schema.Text("format", read_already);
  schema.Text("extends", read_already);
  FAUXNIC_RETURN_IF_ERROR(schema.Apply(chain.assignments));
  return profile;
}

std::string InToml(const Schema::Value& value) {
  if (!std::holds_alternative<std::string>(value)) return TextOf(value);
  const std::string escaped = absl::StrReplaceAll(
      TextOf(value), {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"\r", "\\r"}});
  return "\"" + escaped + "\"";
}

}  // namespace

std::vector<std::string> BuiltInProfileNames() {
  std::vector<std::string> names;
  names.reserve(kProfileFiles.size());
  for (const ProfileFile& file : kProfileFiles) names.emplace_back(file.name);
  return names;
}

absl::StatusOr<Profile> LoadProfile(const Assignment& choice) {
  FAUXNIC_ASSIGN_OR_RETURN(const Chain chain, ReadChain(choice));
  FAUXNIC_ASSIGN_OR_RETURN(Profile profile, ProfileFrom(chain));
  profile.name = NamesAFile(choice) ? choice.AsPath() : choice.value;
  return profile;
}

absl::StatusOr<std::string> ShowProfile(const Assignment& choice) {
  FAUXNIC_ASSIGN_OR_RETURN(const Chain chain, ReadChain(choice));
  FAUXNIC_ASSIGN_OR_RETURN(Profile profile, ProfileFrom(chain));
  std::string text = absl::StrCat("format = ", kFormat, "\n");
  std::string table;
  for (const auto& [key, value] : FileSchemaOf(profile).values()) {
    const size_t name_at = key.find('.') + 1;
    if (key.substr(0, name_at) != table) {
      table = key.substr(0, name_at);
      absl::StrAppend(&text, "\n[", key.substr(0, name_at - 1), "]\n");
    }
    const auto none = chain.assignments.rend();
    const auto given = std::ranges::find(chain.assignments.rbegin(), none, key, &Assignment::key);
    const bool commented = given != none && !given->comment.empty();
    absl::StrAppend(&text, key.substr(name_at), " = ", InToml(value),
                    commented ? "  # " + given->comment : "", "\n");
  }
  return text;
}

}  // namespace fauxnic
