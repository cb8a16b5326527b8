#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "nic_model/address_space.h"

namespace fauxnic::driver {

// What a thread is doing, as far as /proc will tell.
struct ThreadWait {
  pid_t thread = 0;
  std::string activity;          // As in "sleeps".
  std::vector<uint64_t> inodes;  // Of the sockets and pipes that it waits to read.
};

std::vector<ThreadWait> FindThreadWaits(pid_t pid, AddressSpace& memory);
std::string NameOfProcess(pid_t pid);

}  // namespace fauxnic::driver
