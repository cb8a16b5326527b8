#pragma once

#include <optional>

#include "core/address.h"
#include "verbs_shim/channel/client.h"

namespace fauxnic::shim {

// False outside `fauxnic run`, where the shim does nothing.
bool HasFabric();
// Null without one.
const char* FabricAddress();

// It differs from one fabric to the next.
size_t HashOfFabric();

// The number that FAUXNIC_HOST gives now, if there is a fabric. This doesn't ask the fabric.
std::optional<HostId> CurrentHost();

// Asks the fabric, and says nothing to the user. One that has ended has no hosts.
bool FabricHas(HostId host);

// Returns an errno value, having told the user.
int ConnectToFabric(channel::Client& client, std::optional<HostId> host = CurrentHost());

// Writes a line on stderr about why there is no device, unless it repeats the last one.
void ExplainMissingDevice(const char* reason);

}  // namespace fauxnic::shim
