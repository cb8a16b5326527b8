#include "nic_model/late_stores.h"

#include <algorithm>
#include <array>

namespace fauxnic {

LateStores::LateStores(Simulation& simulation, DmaEngine& dma, uint64_t part_size)
    : simulation_(simulation),
      dma_(dma),
      part_size_(part_size),
      parts_(simulation.events, [this](Part part) { Land(part); }) {}

Time LateStores::Store(AddressSpace& space, const Transfer& transfer, bool relaxed) {
  const uint64_t end = transfer.address + transfer.bytes.size();
  // Memory must end up with the later of two stores, however relaxed.
  parts_.Expedite([&](const Part& part) {
    return !relaxed || (part.address < end && transfer.address < part.address + part.bytes.size());
  });

  Time due = simulation_.now();
  Time last_due = due;
  for (uint64_t address = transfer.address; address < end;) {
    const uint64_t size = std::min(end - address, part_size_ - (address % part_size_));
    const auto bytes = transfer.bytes.subspan(address - transfer.address, size);
    if (relaxed || address == transfer.address) {
      due = simulation_.now() + simulation_.LagOf(Latitude::Lag::kRelaxedStore);
    }
    parts_.Push(due, {.space = &space, .address = address, .bytes = {bytes.begin(), bytes.end()}});
    last_due = std::max(last_due, due);
    address += size;
  }
  return last_due;
}

void LateStores::LandAll() {
  parts_.Expedite([](const Part& /*part*/) { return true; });
}

void LateStores::Land(Part& part) {
  dma_.SettleAll();
  part.space->Write(std::array{Transfer{.address = part.address, .bytes = part.bytes}});
  part.space->OnStore(0, 0, simulation_.now());
}

}  // namespace fauxnic
