#pragma once

#include <cstddef>
#include <cstdint>

namespace fauxnic::rma {

// Registered memory of this process, with its lkey.
struct LocalSegment {
  const void* address = nullptr;
  size_t length = 0;
  uint32_t key = 0;
};

// Registered memory of a peer, with its rkey.
struct RemoteSegment {
  uint64_t address = 0;
  size_t length = 0;
  uint32_t key = 0;
};

}  // namespace fauxnic::rma
