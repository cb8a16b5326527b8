#pragma once

#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>

#include <fauxnic/device.h>

#include "cpu.h"

namespace example {

namespace device = fauxnic::device;

// The least that a program needs to drive the NIC: one queue pair and one completion queue.
class Driver {
 public:
  // The rings take the start of memory, which is zero at first, as a completion ring must be.
  static constexpr uint32_t kDepth = 16;
  static constexpr uint64_t kSendRing = 0x0000;
  static constexpr uint64_t kReceiveRing = 0x1000;
  static constexpr uint64_t kCompletionRing = 0x2000;

  explicit Driver(Cpu& cpu) : cpu_(cpu) {}

  void CreateQueues() {
    if (static_cast<uint32_t>(cpu_.ReadRegister(device::reg::kIdentity)) != device::kMagic) {
      throw std::runtime_error("this is no fauxnic");
    }
    cpu_.WriteRegister(device::reg::kInterruptMask, device::cause::kCompletion);
    cq_ = Execute(device::Command::kCreateCq, {kCompletionRing, kDepth});
    qp_ = Execute(device::Command::kCreateQp, {kSendRing, kDepth, cq_, kReceiveRing, kDepth, cq_});
  }

  // Returns the key.
  uint32_t RegisterMemory(uint64_t address, uint64_t length) {
    return Execute(device::Command::kRegisterMemory, {address, length, device::access::kAll});
  }

  void Connect(uint32_t remote_host, uint32_t remote_qp) {
    constexpr uint64_t kMtu = 1024;
    constexpr uint64_t kFirstPsn = 0;
    constexpr uint64_t kTimeout = 14;  // 67 ms.
    constexpr uint64_t kRetries = 6;
    constexpr uint64_t kRnrTimer = 1;  // 10 us.
    Execute(device::Command::kConnectQp, {qp_, remote_host, remote_qp, kMtu, kFirstPsn, kFirstPsn,
                                          kTimeout, kRetries, kRetries, kRnrTimer});
  }

  // These two leave it to their caller to have no more than kDepth requests outstanding.
  void Post(const device::SendEntry& entry) {
    cpu_.Store(kSendRing + (sends_ % kDepth * sizeof(entry)), &entry, sizeof(entry));
    cpu_.WriteRegister(device::reg::kSendDoorbell, device::Doorbell(qp_, ++sends_));
  }
  void Post(const device::ReceiveEntry& entry) {
    cpu_.Store(kReceiveRing + (receives_ % kDepth * sizeof(entry)), &entry, sizeof(entry));
    cpu_.WriteRegister(device::reg::kReceiveDoorbell, device::Doorbell(qp_, ++receives_));
  }

  // Clearing the cause before looking means that no completion can slip between the two.
  device::CompletionEntry AwaitCompletion() {
    device::CompletionEntry entry;
    while (true) {
      cpu_.WriteRegister(device::reg::kInterruptCauses, device::cause::kCompletion);
      cpu_.Load(kCompletionRing + (completions_ % kDepth * sizeof(entry)), &entry, sizeof(entry));
      if (entry.count == completions_ + 1) break;
      cpu_.WaitForInterrupt();
    }
    cpu_.WriteRegister(device::reg::kCompletionDoorbell, device::Doorbell(cq_, ++completions_));
    return entry;
  }

  device::Status Try(device::Command command, std::initializer_list<uint64_t> arguments) {
    uint64_t offset = device::reg::kArguments;
    for (const uint64_t argument : arguments) {
      cpu_.WriteRegister(offset, argument);
      offset += sizeof(argument);
    }
    cpu_.WriteRegister(device::reg::kCommand, static_cast<uint64_t>(command));
    while (true) {
      const auto status = static_cast<device::Status>(cpu_.ReadRegister(device::reg::kStatus));
      if (status != device::Status::kBusy) return status;
    }
  }

  // Returns the command's result.
  uint32_t Execute(device::Command command, std::initializer_list<uint64_t> arguments) {
    if (const device::Status status = Try(command, arguments); status != device::Status::kOk) {
      throw std::runtime_error("command " + std::to_string(static_cast<int>(command)) +
                               " failed with status " + std::to_string(static_cast<int>(status)));
    }
    return static_cast<uint32_t>(cpu_.ReadRegister(device::reg::kResult));
  }

  uint32_t qp() const { return qp_; }
  uint32_t cq() const { return cq_; }

 private:
  Cpu& cpu_;
  uint32_t cq_ = 0;
  uint32_t qp_ = 0;
  uint32_t sends_ = 0;
  uint32_t receives_ = 0;
  uint32_t completions_ = 0;
};

}  // namespace example
