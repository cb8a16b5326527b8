#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "fauxnic/device.h"
#include "sim/tlm/firmware.h"

namespace fauxnic::systemc {

// The registers' values. They are apart from the model so that an access never has to wait for it:
// the CPU may be holding a bus that the model's DMA is waiting for.
class RegisterFile {
 public:
  // Hears of the writes that need the model.
  class Listener {
   public:
    virtual ~Listener() = default;

    virtual void OnCommand(device::Command command, const Arguments& arguments) = 0;
    virtual void OnDoorbell(uint64_t doorbell_register, uint64_t value) = 0;
  };

  enum class Outcome : uint8_t { kDone, kBadSize, kBadAddress, kWrongDirection, kBusy };

  explicit RegisterFile(uint32_t host);

  Outcome Read(uint64_t address, std::span<std::byte> data) const;
  Outcome Write(uint64_t address, std::span<const std::byte> data, Listener& listener);

  void FinishCommand(const Reply& reply);
  void Raise(uint64_t causes) { At(device::reg::kInterruptCauses) |= causes; }
  bool interrupting() const;

 private:
  static constexpr size_t kCount = (device::reg::kArguments + sizeof(Arguments)) / sizeof(uint64_t);

  uint64_t& At(uint64_t address) { return values_[address / sizeof(uint64_t)]; }
  const uint64_t& At(uint64_t address) const { return values_[address / sizeof(uint64_t)]; }
  Outcome Apply(uint64_t address, uint64_t value, Listener& listener);

  std::array<uint64_t, kCount> values_{};
  std::array<uint64_t, kCount> written_{};  // Keeps a lower half until its upper half comes.
};

}  // namespace fauxnic::systemc
