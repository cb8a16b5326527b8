#pragma once

#include <vector>

#include "verbs_shim/driver/cm/address.h"

// What the kernel says is listening in this network namespace. Asking disturbs no listener.
namespace fauxnic {

std::vector<driver::SocketAddress> TcpListeners();

// Those of rdma_cm on real devices.
std::vector<driver::SocketAddress> RdmaListeners();

}  // namespace fauxnic
