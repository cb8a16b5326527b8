#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/fifo.h"
#include "core/random.h"
#include "nic_model/address_space.h"
#include "transport/memory_port.h"
#include "transport/work.h"

namespace fauxnic {

struct Region {
  const ProtectionDomain* domain = nullptr;
  uint64_t address = 0;  // In the program.
  uint64_t iova = 0;     // What work requests call that address.
  uint64_t length = 0;
  AccessRights rights;
};

// The key table. Every DMA gets its address from here, which keeps it within a registered range.
class Mmu {
 public:
  explicit Mmu(RandomStream random) : random_(random) {}

  // The key serves for local and remote access alike.
  uint32_t Register(const Region& region);
  void Deregister(uint32_t key);

  // Where `segment` starts in the domain's program, if its key allows this access to all of it.
  std::optional<uint64_t> Translate(const ProtectionDomain& domain, const Segment& segment,
                                    Access access) const;

 private:
  // A key is an index above an 8-bit variant, which changes at each reuse to expose stale keys.
  static constexpr int kVariantBits = 8;

  struct Entry {
    Region region;
    uint32_t key = 0;
  };

  RandomStream random_;
  std::vector<Entry> entries_{1};  // Index 0 is never used, so neither is key 0.
  Fifo<uint32_t> free_indexes_;
};

}  // namespace fauxnic
