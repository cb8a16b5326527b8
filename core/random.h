#pragma once

#include <cstdint>
#include <string_view>

namespace fauxnic {

// Folds one more value into a hash, with SplitMix64's finaliser.
constexpr uint64_t Mix(uint64_t hash, uint64_t value) {
  uint64_t bits = (hash ^ value) + 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// A component's own random numbers, so that what one draws never shifts another's. The standard
// distributions are avoided because their results differ between libraries.
class RandomStream {
 public:
  constexpr RandomStream(uint64_t seed, std::string_view component, uint64_t instance = 0)
      : key_(Mix(Mix(0, seed), instance)) {
    for (const char letter : component) key_ = Mix(key_, static_cast<unsigned char>(letter));
  }

  constexpr uint64_t Next() { return Mix(key_, Mix(0, drawn_++)); }
  constexpr uint64_t Below(uint64_t bound) { return Next() % bound; }
  constexpr bool Chance(double probability) {
    return static_cast<double>(Next() >> 11) * 0x1p-53 < probability;
  }

 private:
  uint64_t key_;
  uint64_t drawn_ = 0;
};

}  // namespace fauxnic
