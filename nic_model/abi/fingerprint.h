#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace fauxnic::abi {

// Tells whether a buffer has changed. A program and the NIC must get the same one, so both feed it
// each segment in blocks.
class Fingerprint {
 public:
  static constexpr size_t kBlockSize = 64 << 10;

  void Add(std::span<const std::byte> block) {
    for (; block.size() >= sizeof(Words); block = block.subspan(sizeof(Words))) {
      Words words;
      std::memcpy(&words, block.data(), sizeof(words));
      Stir(words);
    }
    Words rest{};
    if (!block.empty()) std::memcpy(&rest, block.data(), block.size());
    Stir(rest);
  }

  // Never 0, which stands for none.
  uint64_t value() const {
    uint64_t all = 0;
    for (const uint64_t lane : lanes_) all = Step(all, lane);
    return all | uint64_t{all == 0};
  }

 private:
  using Words = std::array<uint64_t, 8>;

  // One-to-one in each argument, so a change to one word always shows.
  static uint64_t Step(uint64_t state, uint64_t word) {
    return std::rotl(state ^ word, 29) * 0x9e3779b97f4a7c15;
  }

  // The lanes are independent, so that the processor can overlap their multiplications.
  void Stir(const Words& words) {
    for (size_t i = 0; i < lanes_.size(); ++i) lanes_[i] = Step(lanes_[i], words[i]);
  }

  Words lanes_{};
};

}  // namespace fauxnic::abi
