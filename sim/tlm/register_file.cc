#include "sim/tlm/register_file.h"

#include <algorithm>
#include <utility>

namespace fauxnic::systemc {
namespace {

namespace reg = device::reg;
using Outcome = RegisterFile::Outcome;

constexpr uint64_t kWidth = sizeof(uint64_t);
constexpr auto kBusy = static_cast<uint64_t>(device::Status::kBusy);

enum Direction : uint8_t { kReadable = 1, kWritable = 2 };

uint8_t DirectionsOf(uint64_t address) {
  switch (address) {
    case reg::kIdentity:
    case reg::kHost:
    case reg::kStatus:
    case reg::kResult: return kReadable;
    case reg::kCommand:
    case reg::kSendDoorbell:
    case reg::kReceiveDoorbell:
    case reg::kCompletionDoorbell: return kWritable;
    case reg::kInterruptCauses:
    case reg::kInterruptMask: return kReadable | kWritable;
    default: return address - reg::kArguments < sizeof(Arguments) ? kReadable | kWritable : 0;
  }
}

Outcome Check(uint64_t address, size_t size, Direction direction) {
  if (size != kWidth && size != kWidth / 2) return Outcome::kBadSize;
  const uint8_t directions = DirectionsOf(address / kWidth * kWidth);
  if (address % size != 0 || directions == 0) return Outcome::kBadAddress;
  return (directions & direction) != 0 ? Outcome::kDone : Outcome::kWrongDirection;
}

}  // namespace

RegisterFile::RegisterFile(uint32_t host) {
  At(reg::kIdentity) = uint64_t{device::kVersion} << 32 | device::kMagic;
  At(reg::kHost) = host;
}

Outcome RegisterFile::Read(uint64_t address, std::span<std::byte> data) const {
  const Outcome outcome = Check(address, data.size(), kReadable);
  if (outcome != Outcome::kDone) return outcome;
  std::ranges::copy(std::as_bytes(std::span(values_)).subspan(address, data.size()), data.begin());
  return outcome;
}

Outcome RegisterFile::Write(uint64_t address, std::span<const std::byte> data, Listener& listener) {
  const Outcome outcome = Check(address, data.size(), kWritable);
  if (outcome != Outcome::kDone) return outcome;
  std::ranges::copy(data, std::as_writable_bytes(std::span(written_)).subspan(address).begin());
  if ((address + data.size()) % kWidth != 0) return outcome;
  return Apply(address / kWidth * kWidth, std::exchange(written_[address / kWidth], 0), listener);
}

Outcome RegisterFile::Apply(uint64_t address, uint64_t value, Listener& listener) {
  switch (address) {
    case reg::kCommand: {
      if (std::exchange(At(reg::kStatus), kBusy) == kBusy) return Outcome::kBusy;
      Arguments arguments{};
      std::swap_ranges(arguments.begin(), arguments.end(), &At(reg::kArguments));
      listener.OnCommand(static_cast<device::Command>(value), arguments);
      break;
    }
    case reg::kSendDoorbell:
    case reg::kReceiveDoorbell:
    case reg::kCompletionDoorbell: listener.OnDoorbell(address, value); break;
    case reg::kInterruptCauses: At(address) &= ~value; break;
    default: At(address) = value;
  }
  return Outcome::kDone;
}

void RegisterFile::FinishCommand(const Reply& reply) {
  At(reg::kStatus) = static_cast<uint64_t>(reply.status);
  At(reg::kResult) = reply.result;
  Raise(device::cause::kCommandDone);
}

bool RegisterFile::interrupting() const {
  return (At(reg::kInterruptCauses) & At(reg::kInterruptMask)) != 0;
}

}  // namespace fauxnic::systemc
