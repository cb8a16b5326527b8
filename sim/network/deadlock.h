#pragma once

#include <cstdint>
#include <vector>

#include "sim/network/network.h"

namespace fauxnic {

struct BlockedQueue {
  LinkId link = 0;
  uint8_t priority = 0;
  uint64_t bytes = 0;
  std::vector<uint32_t> senders = {};  // The serial numbers of its packets' QPs.
};

// The switches' queues that can never send again, because each is paused for the sake of packets
// that wait in another of them.
std::vector<BlockedQueue> FindDeadlock(const Network& network);

}  // namespace fauxnic
