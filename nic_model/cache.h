#pragma once

#include <cstdint>
#include <memory>

#include "core/observer.h"
#include "core/simulation.h"
#include "nic_model/pcie.h"
#include "nic_model/profile.h"

namespace fauxnic {

// The part of some table in host memory that is on the chip. Any entry can go anywhere, and a new
// one evicts one at random.
class Cache {
 public:
  Cache(Simulation& simulation, HostId host, CacheKind kind, const Profile::Cache& settings,
        Pcie& pcie);
  ~Cache();

  bool can_miss() const { return capacity_ > 0; }

  // How long from now until the entry is there: nothing for a hit, and a PCIe read for a miss.
  Time Fetch(uint64_t tag) {
    return !can_miss() || tag == latest_ || tag == previous_ ? Time::zero() : Look(tag);
  }

  // The tags `line << 32 | owner` will never be fetched again. This only saves our own memory:
  // their entries keep their places until they are evicted.
  void Forget(uint32_t owner, uint64_t lines);

 private:
  struct Content;

  Time Look(uint64_t tag);

  uint32_t capacity_;
  // Both are present. A jetty's packet needs two contexts.
  uint64_t latest_ = UINT64_MAX;
  uint64_t previous_ = UINT64_MAX;
  std::unique_ptr<Content> content_;
};

}  // namespace fauxnic
