#pragma once

#include <cstddef>
#include <span>

#include <rdma/efa-abi.h>

#include "verbs_shim/preload/context.h"

// The kernel's side of libefa's commands. Both return 0 or an errno value.
namespace fauxnic::shim::efa {

// Makes a context that has just been opened into an EFA device's.
int Adopt(Context& context, int device_fd, efa_ibv_alloc_ucontext_resp& response);

// `bytes` are what was written to the device file.
int Execute(Context& context, std::span<const std::byte> bytes);

}  // namespace fauxnic::shim::efa
