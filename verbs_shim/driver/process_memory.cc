#include "verbs_shim/driver/process_memory.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <string>

#include "nic_model/page_table.h"
#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic::driver {
namespace {

constexpr size_t kTransfersPerCall = 256;

// The stores of one x86 string copy may land in any order, but a program may poll a message's last
// word and expect the rest to be there. So that word is a copy of its own.
constexpr size_t kTailSize = 8;

template <size_t Capacity>
class IovecList {
 public:
  void Append(void* start, size_t size) { items_[count_++] = {.iov_base = start, .iov_len = size}; }

  // The kernel pins pages once for each remote range, so adjacent ones are worth joining.
  void Join(uint64_t address, size_t size) {
    iovec& last = items_[count_ - 1];
    if (reinterpret_cast<uint64_t>(last.iov_base) + last.iov_len == address) {
      last.iov_len += size;
    } else {
      Append(reinterpret_cast<void*>(address), size);
    }
  }

  const iovec* data() const { return items_.data(); }
  size_t size() const { return count_; }

 private:
  std::array<iovec, Capacity> items_;
  size_t count_ = 0;
};

}  // namespace

bool ProcessMemory::Attach(uint64_t canary_address) {
  canary_address_ = canary_address;
  return CopyOnce({}, true) >= 0 || (errno == ESRCH && FindLiveThread());
}

// A process outlives any one of its threads, even the first.
bool ProcessMemory::FindLiveThread() {
  std::error_code error;
  std::filesystem::directory_iterator task("/proc/" + std::to_string(pid_) + "/task", error);
  for (; !error && task != std::filesystem::directory_iterator(); task.increment(error)) {
    thread_ = std::stoi(task->path().filename());
    if (CopyOnce({}, true) >= 0) return true;
  }
  return false;
}

// As proc_pid_pagemap(5) has it. Without CAP_SYS_ADMIN the kernel gives every frame as 0.
std::vector<uint64_t> ProcessMemory::FindFrames(uint64_t first_page, uint64_t count) {
  constexpr uint64_t kPresent = uint64_t{1} << 63;
  constexpr uint64_t kFrameMask = (uint64_t{1} << 55) - 1;
  const std::string path = "/proc/" + std::to_string(thread_) + "/pagemap";
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::vector<uint64_t> frames;
  std::array<uint64_t, 4096> entries;
  while (frames.size() < count) {
    const ssize_t size =
        pread(file.get(), entries.data(), std::min(count - frames.size(), entries.size()) * 8,
              static_cast<off_t>(((first_page / kSmallPage) + frames.size()) * 8));
    // A registration has touched every page, so a block without one present is no real region's.
    const auto block = std::span(entries).first(std::max<ssize_t>(size, 0) / 8);
    if (std::ranges::none_of(block, [](uint64_t entry) { return entry >= kPresent; })) break;
    for (const uint64_t entry : block) frames.push_back(entry >= kPresent ? entry & kFrameMask : 0);
  }
  return frames;
}

size_t ProcessMemory::Copy(std::span<const Transfer> transfers, bool writing) {
  size_t finished = 0;
  while (!gone_ && finished < transfers.size()) {
    const auto part =
        transfers.subspan(finished, std::min(kTransfersPerCall, transfers.size() - finished));
    const ssize_t copied = CopyOnce(part, writing);
    if (copied < 0) {
      if (errno != ESRCH && errno != EFAULT) break;
      gone_ = !FindLiveThread();
      continue;
    }
    auto left = static_cast<size_t>(copied);
    for (const Transfer& transfer : part) {
      if (left < transfer.bytes.size()) return finished;
      left -= transfer.bytes.size();
      ++finished;
    }
  }
  return finished;
}

// Returns the bytes copied after the canary, or -1 if that was not reached.
ssize_t ProcessMemory::CopyOnce(std::span<const Transfer> transfers, bool writing) const {
  IovecList<1 + (2 * kTransfersPerCall)> local;
  IovecList<1 + kTransfersPerCall> remote;
  std::byte canary{};
  local.Append(&canary, 1);
  remote.Append(reinterpret_cast<void*>(canary_address_), 1);

  for (const auto& [address, bytes] : transfers) {
    const size_t tail = writing && bytes.size() > kTailSize ? kTailSize : 0;
    local.Append(bytes.data(), bytes.size() - tail);
    if (tail > 0) local.Append(bytes.last(tail).data(), tail);
    remote.Join(address, bytes.size());
  }
  const ssize_t copied = (writing ? process_vm_writev : process_vm_readv)(
      thread_, local.data(), local.size(), remote.data(), remote.size(), 0);
  return copied < 0 ? copied : copied - 1;
}

}  // namespace fauxnic::driver
