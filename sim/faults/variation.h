#pragma once

#include <cstdint>

#include "core/decisions.h"
#include "core/random.h"
#include "core/simulation.h"

namespace fauxnic {

// Uses hardware's latitude as a seed says, for as long as it lives. Each place has its own temper,
// since a race shows only when one side is slow and the other is not.
class Variation final : private Latitude {
 public:
  explicit Variation(Simulation& simulation);
  ~Variation() override { simulation_.latitude = nullptr; }
  Variation(const Variation&) = delete;
  Variation& operator=(const Variation&) = delete;

 private:
  Time LagOf(Lag what, uint64_t where, Time now) override;
  uint32_t ReceivesToPass() override;

  Simulation& simulation_;
  RandomStream random_;
  uint64_t temper_bits_;
  Time batch_;  // Completions are written only at its multiples.
  uint32_t most_passed_;
};

}  // namespace fauxnic
