#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/delay_line.h"
#include "core/simulation.h"
#include "nic_model/address_space.h"
#include "nic_model/dma_engine.h"

namespace fauxnic {

// The parts of remote writes that dawdle on their way to memory. As on PCIe, a store to a region
// with relaxed ordering may pass them, and nothing else may.
class LateStores {
 public:
  // A part is what one PCIe packet carries.
  LateStores(Simulation& simulation, DmaEngine& dma, uint64_t part_size);

  // Takes over a store. Returns when the last of it will have landed.
  Time Store(AddressSpace& space, const Transfer& transfer, bool relaxed);
  void LandAll();

 private:
  struct Part {
    AddressSpace* space = nullptr;
    uint64_t address = 0;
    std::vector<std::byte> bytes;
  };

  void Land(Part& part);

  Simulation& simulation_;
  DmaEngine& dma_;
  uint64_t part_size_;
  DelayLine<Part> parts_;
};

}  // namespace fauxnic
