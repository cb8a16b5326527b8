#pragma once

#include <cstdint>

namespace fauxnic {

// What a NIC keeps for a queue pair, a jetty or a channel.
inline constexpr uint64_t kContextSize = 256;

// Those that one packet needs, by their serial numbers.
struct Contexts {
  uint32_t queue = 0;
  uint32_t channel = 0;  // 0 for a queue pair, which is its own connection.
};

}  // namespace fauxnic
