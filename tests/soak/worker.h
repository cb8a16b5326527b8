#pragma once

#include <atomic>
#include <cstdint>

namespace fauxnic::test {

// In memory that all the workers share.
struct SoakTotals {
  std::atomic<uint64_t> requests = 0;
  std::atomic<uint64_t> checked_bytes = 0;
  std::atomic<uint64_t> broken_connections = 0;
  std::atomic<uint64_t> failed_or_flushed = 0;
};

// Connects to the worker at the other end of `partner`, and exchanges sends, writes, reads and
// atomics with it until the connection breaks. It throws at a wrong byte, at a completion that is
// lost, doubled or out of order, and at a hang.
void WorkUntilBroken(int host, uint64_t seed, int partner, SoakTotals& totals);

}  // namespace fauxnic::test
