#include "sim/cli/rsh_command.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "core/status_macros.h"
#include "sim/cli/conclusion.h"
#include "sim/launcher/hosts.h"
#include "sim/launcher/say.h"

namespace fauxnic {
namespace {

absl::Status BecomeShell(const RshArguments& arguments) {
  if (arguments.command.empty()) {
    return absl::InvalidArgumentError("no command to run; try: fauxnic rsh 0 ibv_devinfo");
  }
  FAUXNIC_ASSIGN_OR_RETURN(const IpAddress address, ParseHostAddress(arguments.host));
  channel::Client client;
  FAUXNIC_ASSIGN_OR_RETURN(const HostId host, JoinHostBehind(address, client));
  setenv(channel::kHostVariable, std::to_string(host).c_str(), 1);
  execl("/bin/sh", "sh", "-c", "--", absl::StrJoin(arguments.command, " ").c_str(), nullptr);
  return absl::UnavailableError(absl::StrCat("cannot run /bin/sh: ", std::strerror(errno)));
}

}  // namespace

int RshCommand(const RshArguments& arguments) {
  const absl::Status failure = BecomeShell(arguments);
  Say(absl::StrCat("rsh ", arguments.host, ": ", failure.message()));
  return kBadInput;
}

}  // namespace fauxnic
