#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "fauxnic/device.h"
#include "nic_model/address_space.h"

namespace fauxnic {
class MemoryRegion;
class Nic;
}  // namespace fauxnic

namespace fauxnic::systemc {

using Arguments = std::array<uint64_t, 16>;

struct Reply {
  device::Status status = device::Status::kOk;
  uint64_t result = 0;
};

// Carries out a platform's commands and doorbells, all untrusted, and owns what they make.
class Firmware {
 public:
  // `raise` is given interrupt causes.
  Firmware(Nic& nic, AddressSpace& memory, std::function<void(uint64_t)> raise);
  ~Firmware();

  Reply Execute(device::Command command, const Arguments& arguments);
  void Ring(uint64_t doorbell_register, uint64_t value);

 private:
  struct Cq;
  struct Qp;

  Reply RegisterMemory(const Arguments& arguments);
  Reply DeregisterMemory(const Arguments& arguments);
  Reply CreateCq(const Arguments& arguments);
  Reply DestroyCq(const Arguments& arguments);
  Reply CreateQp(const Arguments& arguments);
  Reply DestroyQp(const Arguments& arguments);
  Reply ConnectQp(const Arguments& arguments);
  Reply QueryQp(const Arguments& arguments);

  bool TryToRing(uint64_t doorbell_register, uint32_t queue, uint32_t count);

  Nic& nic_;
  ProtectionDomain domain_;
  std::function<void(uint64_t)> raise_;
  std::map<uint64_t, std::unique_ptr<MemoryRegion>> regions_;
  std::map<uint64_t, std::shared_ptr<Cq>> cqs_;
  std::map<uint64_t, std::unique_ptr<Qp>> qps_;
  uint32_t last_cq_ = 0;
};

}  // namespace fauxnic::systemc
