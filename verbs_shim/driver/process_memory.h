#pragma once

#include <sys/types.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <absl/status/status.h>

#include "nic_model/address_space.h"
#include "verbs_shim/driver/memory_file.h"

namespace fauxnic::driver {

// DMA into a live process, by process_vm_readv(2) and process_vm_writev(2). From the moment that
// those are refused, it goes through a MemoryFile.
//
// A process id can come to mean another program, after exec or reuse. So every call starts with
// the canary, a word that only the right program has mapped, and stops there if it is missing.
class ProcessMemory final : public AddressSpace {
 public:
  explicit ProcessMemory(pid_t pid) : pid_(pid), thread_(pid) {}

  // Nothing is reachable before this.
  absl::Status Attach(uint64_t canary_address, MemoryFile file);

  // It notes there when each batch of stores begins.
  void AnnounceStoresIn(std::atomic<int64_t>& since_ns) { storing_since_ns_ = &since_ns; }

  size_t Read(std::span<const Transfer> transfers) override { return Copy(transfers, false); }
  size_t Write(std::span<const Transfer> transfers) override;
  bool gone() const override { return gone_; }
  uint64_t identity() const override { return pid_; }
  std::vector<uint64_t> FindFrames(uint64_t first_page, uint64_t count) override;
  void OnStore(uint32_t /*key*/, uint32_t /*length*/, Time time) override {
    landing_ = landing_ == kNever ? time : std::max(landing_, time);
  }

  // When the last store since the last taking will be visible, or kNever.
  Time landing() const { return landing_; }
  Time TakeLanding() { return std::exchange(landing_, kNever); }

 private:
  size_t Copy(std::span<const Transfer> transfers, bool writing);
  ssize_t CopyOnce(std::span<const Transfer> transfers, bool writing) const;

  bool FindLiveThread();
  // Why the calls can't be used, or nothing.
  std::string FindObstacle();
  bool TakeSlowPath(const std::string& obstacle);

  pid_t pid_;
  pid_t thread_;  // The calls go through any one.
  uint64_t canary_address_ = 0;
  MemoryFile file_;
  std::atomic<int64_t>* storing_since_ns_ = nullptr;
  bool slow_ = false;
  bool gone_ = false;
  Time landing_ = kNever;
};

}  // namespace fauxnic::driver
