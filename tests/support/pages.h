#pragma once

#include <sys/mman.h>

#include <cstddef>

#include "tests/support/verbs_peer.h"
#include "verbs_shim/channel/mapping.h"

namespace fauxnic::test {

// Readable and writable, for a test to protect or unmap.
inline Mapping NewPages(size_t count) {
  const size_t size = count * kPageSize;
  void* const start =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return {static_cast<std::byte*>(start), Unmap{size}};
}

}  // namespace fauxnic::test
