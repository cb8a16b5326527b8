#include "sim/cli/profile_command.h"

#include <absl/strings/str_format.h>

#include "core/status_macros.h"
#include "nic_model/profile_files.h"
#include "sim/cli/conclusion.h"

namespace fauxnic {
namespace {

absl::StatusOr<std::string> ProfileList() {
  std::string text;
  for (const std::string& name : BuiltInProfileNames()) {
    FAUXNIC_ASSIGN_OR_RETURN(const Profile profile, LoadProfile({"", name, ""}));
    absl::StrAppendFormat(&text, "%-10s %s\n", name, profile.description);
  }
  return text;
}

}  // namespace

int ListProfilesCommand() { return Print(ProfileList()); }

int ShowProfileCommand(const std::string& name_or_path) {
  return Print(ShowProfile({"", name_or_path, ""}));
}

}  // namespace fauxnic
