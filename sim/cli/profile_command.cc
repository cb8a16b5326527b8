#include "sim/cli/profile_command.h"

#include <absl/strings/str_format.h>

#include "core/status_macros.h"
#include "nic_model/profile_files.h"
#include "sim/cli/fabric_arguments.h"
#include "sim/launcher/launcher.h"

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

int Print(const absl::StatusOr<std::string>& text) {
  const absl::Status status = text.ok() ? WriteToStandardOutput(*text) : text.status();
  if (status.ok()) return 0;
  Say(std::string(status.message()));
  return kBadInput;
}

}  // namespace

int ListProfilesCommand() { return Print(ProfileList()); }

int ShowProfileCommand(const std::string& name_or_path) {
  return Print(ShowProfile({"", name_or_path, ""}));
}

}  // namespace fauxnic
