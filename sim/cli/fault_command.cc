#include "sim/cli/fault_command.h"

#include <cerrno>

#include "sim/cli/conclusion.h"
#include "sim/launcher/hosts.h"
#include "sim/launcher/say.h"
#include "verbs_shim/channel/fault_cues.h"

namespace fauxnic {

int FaultCommand(const FaultArguments& arguments) {
  const std::string fabric = SurroundingFabric();
  if (fabric.empty()) {
    Say(kNoFabric);
    return kBadInput;
  }
  std::string complaint;
  const int error = arguments.added.empty()
                        ? channel::ClearFaultsOf(fabric.c_str(), arguments.cleared_kind, complaint)
                        : channel::AddFaults(fabric.c_str(), arguments.added, complaint);
  if (error == 0) return 0;
  Say(complaint);
  return error == EINVAL ? kBadInput : kBadOutcome;
}

}  // namespace fauxnic
