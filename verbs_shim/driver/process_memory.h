#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <vector>

#include "nic_model/address_space.h"

namespace fauxnic::driver {

// DMA into a live process, by process_vm_readv(2) and process_vm_writev(2).
//
// A process id can come to mean another program, after exec or reuse. So every call starts with
// the canary, a word that only the right program has mapped, and stops there if it is missing.
class ProcessMemory final : public AddressSpace {
 public:
  explicit ProcessMemory(pid_t pid) : pid_(pid), thread_(pid) {}

  // Nothing is reachable before this. Fails, with errno, if the kernel forbids the calls.
  bool Attach(uint64_t canary_address);

  size_t Read(std::span<const Transfer> transfers) override { return Copy(transfers, false); }
  size_t Write(std::span<const Transfer> transfers) override { return Copy(transfers, true); }
  bool gone() const override { return gone_; }
  uint64_t identity() const override { return pid_; }
  std::vector<uint64_t> FindFrames(uint64_t first_page, uint64_t count) override;

 private:
  size_t Copy(std::span<const Transfer> transfers, bool writing);
  ssize_t CopyOnce(std::span<const Transfer> transfers, bool writing) const;

  bool FindLiveThread();

  pid_t pid_;
  pid_t thread_;  // The calls go through any one.
  uint64_t canary_address_ = 0;
  bool gone_ = false;
};

}  // namespace fauxnic::driver
