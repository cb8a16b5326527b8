#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/units.h"

namespace fauxnic {

struct Transfer {
  uint64_t address = 0;
  std::span<std::byte> bytes;
  bool ends_message = true;  // Or may hold part of its last word, which a program may poll.
};

// How many of a store's last bytes must be a copy of their own. The stores of one x86 string copy
// may land in any order, but a program may poll a message's last word and expect the rest.
constexpr size_t TailOf(const Transfer& store) {
  constexpr size_t kWord = 8;
  return store.ends_message && store.bytes.size() > kWord ? kWord : 0;
}

// The memory of one program on a host, as DMA reaches it.
class AddressSpace {
 public:
  virtual ~AddressSpace() = default;

  // Each works in order, stops at the first transfer that faults, and returns how many it finished.
  virtual size_t Read(std::span<const Transfer> transfers) = 0;
  virtual size_t Write(std::span<const Transfer> transfers) = 0;

  // True once a transfer has found that the program no longer exists.
  virtual bool gone() const = 0;

  // If not, packets carry only their lengths.
  virtual bool has_content() const { return true; }

  // For a program that watches its memory: a store is on its way, and will be there at `time`.
  // `key` is that of its region, or 0 if `length` is.
  virtual void OnStore(uint32_t /*key*/, uint32_t /*length*/, Time /*time*/) {}

  // Tells the programs of one host apart.
  virtual uint64_t identity() const { return 0; }

  // The machine's frame numbers for these 4 KiB pages, as far as it will tell. 0 means unknown.
  virtual std::vector<uint64_t> FindFrames(uint64_t /*first_page*/, uint64_t /*count*/) {
    return {};
  }
};

// Keys and queues work together only within one domain. It must outlive them.
struct ProtectionDomain {
  AddressSpace& memory;
};

}  // namespace fauxnic
