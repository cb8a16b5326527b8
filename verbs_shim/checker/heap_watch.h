#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "verbs_shim/checker/range_index.h"

namespace fauxnic::checker {

// Blocks that were freed while the NIC could still write them. Late data would corrupt the heap
// before a finding could be made, so the allocator gets them only once none can come.
class Quarantine {
 public:
  // Returns earlier blocks that may now be freed.
  std::vector<Range> Add(Range block, auto awaits_data) {
    std::vector<Range> cleared;
    if (bytes_ > 2 * bytes_after_sweep_) {
      std::erase_if(blocks_, [&](Range held) {
        if (awaits_data(held)) return false;
        cleared.push_back(held);
        bytes_ -= held.length();
        return true;
      });
      bytes_after_sweep_ = bytes_;
    }
    blocks_.push_back(block);
    bytes_ += block.length();
    return cleared;
  }

 private:
  std::vector<Range> blocks_;
  uint64_t bytes_ = 0;
  uint64_t bytes_after_sweep_ = 0;
};

// Registered pages that were freed, and that the allocator has kept. It can drop them later with
// no call that we see, but a registration has made them resident, and then they no longer are.
class KeptPages {
 public:
  struct Dropped {
    Range pages;
    uint64_t freed_at;
  };

  void Add(Range freed, uint64_t moment);
  void Forget(Range range);
  // After a free, which may have shrunk the heap that held this address.
  std::vector<Dropped> TakeDroppedNear(uint64_t address);
  // After a trim, which may have made holes in any heap.
  std::vector<Dropped> TakeAllDropped();

 private:
  using Runs = std::map<uint64_t, Dropped>;  // By where each ends.

  // Returns whether the run has lost its end.
  bool TakeDroppedEnd(Runs::iterator run, std::vector<Dropped>& dropped);

  Runs runs_;
};

}  // namespace fauxnic::checker
