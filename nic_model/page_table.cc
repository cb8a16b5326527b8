#include "nic_model/page_table.h"

#include <bit>
#include <utility>

#include <absl/container/flat_hash_set.h>

namespace fauxnic {
namespace {

constexpr int kFrameBits = std::countr_zero(kSmallPage);
// Made-up frames are scattered within 256 TiB, above as much again for the machine's own.
constexpr int kScatterBits = 48;

// A permutation of the numbers of `bits` bits: each step can be undone.
uint64_t Scatter(uint64_t number, int bits, uint64_t salt) {
  const uint64_t mask = (uint64_t{1} << bits) - 1;
  for (const uint64_t odd : {0xbf58476d1ce4e5b9, 0x94d049bb133111eb}) {
    number = ((number + salt) * odd) & mask;
    number ^= number >> (bits / 2);
  }
  return number;
}

}  // namespace

PageTable::PageTable(uint64_t address, uint64_t length, uint64_t page_size, uint64_t salt)
    : page_bits_(std::countr_zero(page_size)),
      first_page_number_(address >> page_bits_),
      page_count_(length == 0 ? 0 : IndexOf(address + length - 1) + 1),
      salt_(salt) {}

void PageTable::Adopt(std::vector<uint64_t> frames) {
  absl::flat_hash_set<uint64_t> seen;
  for (uint64_t& frame : frames) {
    if (!seen.insert(frame).second) frame = 0;
  }
  adopted_ = std::move(frames);
}

// Computed, so that a terabyte's table takes no memory.
uint64_t PageTable::FrameOf(uint64_t index) const {
  if (index < adopted_.size() && adopted_[index] != 0) return adopted_[index];
  const uint64_t page = first_page_number_ + index;
  const int bits = kScatterBits - page_bits_;
  return (((page >> bits) + 1) << bits | Scatter(page, bits, salt_)) << (page_bits_ - kFrameBits);
}

}  // namespace fauxnic
