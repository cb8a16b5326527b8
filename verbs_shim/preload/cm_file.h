#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <span>

// /dev/infiniband/rdma_cm. An open one is the reading end of a pipe from the fabric, so writing to
// it fails, which is the cue to relay a command. The shim keeps nothing between calls.
namespace fauxnic::shim {

// Gives -1 and errno on failure.
int OpenCmFile(int flags);

bool IsCmFile(const struct stat& status);
bool IsCmFile(int fd);

// Returns 0 or an errno value.
int CmWrite(int fd, std::span<const std::byte> bytes);

}  // namespace fauxnic::shim
