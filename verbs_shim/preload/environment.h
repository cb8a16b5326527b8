#pragma once

#include "verbs_shim/channel/client.h"

namespace fauxnic::shim {

// False outside `fauxnic run`, where the shim does nothing.
bool HasFabric();

// Connects as the host that FAUXNIC_HOST names now. Returns an errno value, having told the user.
int ConnectToFabric(channel::Client& client);

// Writes a line on stderr about why there is no device, unless it repeats the last one.
void ExplainMissingDevice(const char* reason);

}  // namespace fauxnic::shim
