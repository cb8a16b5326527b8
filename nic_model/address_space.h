#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace fauxnic {

struct Transfer {
  uint64_t address = 0;
  std::span<std::byte> bytes;
};

// The memory of one program on a host, as DMA reaches it.
class AddressSpace {
 public:
  virtual ~AddressSpace() = default;

  // Each works in order, stops at the first transfer that faults, and returns how many it finished.
  virtual size_t Read(std::span<const Transfer> transfers) = 0;
  virtual size_t Write(std::span<const Transfer> transfers) = 0;

  // True once a transfer has found that the program no longer exists.
  virtual bool gone() const = 0;
};

// Keys and queues work together only within one domain. It must outlive them.
struct ProtectionDomain {
  AddressSpace& memory;
};

}  // namespace fauxnic
