#pragma once

#include <cstdint>

namespace fauxnic::abi {

// How often one kind of step is late in a race search, and by how much. Each call takes random
// bits.
class Temper {
 public:
  Temper() = default;
  // The longest lag is from `longest_ps` down to a 64th of it.
  Temper(uint64_t bits, int64_t longest_ps)
      : sixteenths_(bits % 4 == 0 ? 0 : 1 << (2 * (bits % 4 - 1))),
        longest_ps_(longest_ps >> (2 * (bits >> 2 & 3))) {}

  int64_t LagPs(uint64_t bits) const {
    return bits % 16 < sixteenths_ ? static_cast<int64_t>((bits >> 4) % longest_ps_) : 0;
  }

 private:
  uint64_t sixteenths_ = 0;
  uint64_t longest_ps_ = 1;
};

}  // namespace fauxnic::abi
