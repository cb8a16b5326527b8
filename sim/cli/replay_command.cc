#include "sim/cli/replay_command.h"

namespace fauxnic {

int ReplayCommand(const ReplayArguments&, const std::vector<std::string>&) { return kBadInput; }

}  // namespace fauxnic
