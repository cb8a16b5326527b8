#pragma once

#include <sys/types.h>

#include <cstddef>
#include <span>

#include <rdma/rdma_user_ioctl_cmds.h>

// The few things that libibverbs asks of the kernel for itself, past any provider.
namespace fauxnic::shim {

// Both return 0 or an errno value.
int DeviceIoctl(int device_fd, ib_uverbs_ioctl_hdr& command);
int DeviceWrite(int device_fd, std::span<const std::byte> command);

// A read has found the end of `fd`. If that means that the fabric has died, this acts as Linux does
// for a removed device: it fills `buffer` with a fatal event once, and after that fails with EIO.
// Returns what the read should.
ssize_t OnEndOfFile(int fd, std::span<std::byte> buffer);

}  // namespace fauxnic::shim
