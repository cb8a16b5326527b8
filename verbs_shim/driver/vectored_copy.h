#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "nic_model/address_space.h"

// A batch of transfers as one process_vm_readv(2) or process_vm_writev(2), in as few ranges as
// may be.
namespace fauxnic::driver {

inline constexpr size_t kTransfersPerCall = 256;

// Each begins with the byte at `canary`. It returns how many transfers are whole, or -1 with errno
// set if it didn't get past that byte.
ssize_t ReadInOneCall(pid_t thread, uint64_t canary, std::span<const Transfer> transfers);
ssize_t WriteInOneCall(pid_t thread, uint64_t canary, std::span<const Transfer> transfers);

}  // namespace fauxnic::driver
