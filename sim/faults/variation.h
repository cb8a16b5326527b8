#pragma once

#include <array>
#include <cstdint>

#include "core/decisions.h"
#include "core/random.h"
#include "core/simulation.h"
#include "nic_model/abi/temper.h"

namespace fauxnic {

// Uses hardware's latitude as a seed says, for as long as it lives. Each seed has its own temper,
// since a race shows only when one side is slow and the other is not.
class Variation final : private Latitude {
 public:
  explicit Variation(Simulation& simulation);
  ~Variation() override { simulation_.latitude = nullptr; }
  Variation(const Variation&) = delete;
  Variation& operator=(const Variation&) = delete;

 private:
  Time LagOf(Lag what, Time now) override;
  uint32_t ReceivesToPass() override;

  Simulation& simulation_;
  RandomStream random_;
  std::array<abi::Temper, 4> tempers_;  // By Lag.
  Time batch_;                          // Completions are written only at its multiples.
  uint32_t most_passed_;
};

}  // namespace fauxnic
