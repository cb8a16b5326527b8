#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "verbs_shim/rma/range.h"

namespace fauxnic::rma {

// The latest ranges whose pages were given up, each by its number. A writer never waits, allocates
// or calls out, since it may be inside malloc, a signal handler or a dying thread.
class UnmapLog {
 public:
  static constexpr size_t kCapacity = 16384;

  void Append(Range range);

  // Says that unmappings may be missed from now on. All memory counts as given up.
  void Close();
  bool closed() const { return closed_.load(); }

  // The number of the next range.
  uint64_t end() const { return end_.load(std::memory_order_acquire); }

  // The whole pages of a range below `end()`. For one that has been lost, it gives all memory.
  Range Read(uint64_t number) const;

 private:
  // Each word holds a page number and the lap of the ring that wrote it. So a reader can tell a
  // slot that is unwritten, overwritten or torn between two writers.
  struct Slot {
    std::atomic<uint64_t> first_page;
    std::atomic<uint64_t> last_page;
  };

  alignas(64) std::atomic<uint64_t> end_;
  std::atomic<bool> closed_;
  alignas(64) std::array<Slot, kCapacity> slots_;
};

}  // namespace fauxnic::rma
