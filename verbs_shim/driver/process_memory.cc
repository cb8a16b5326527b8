#include "verbs_shim/driver/process_memory.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <utility>

#include <absl/strings/str_cat.h>

#include "nic_model/page_table.h"
#include "verbs_shim/channel/monotonic_clock.h"
#include "verbs_shim/channel/unique_fd.h"
#include "verbs_shim/driver/vectored_copy.h"

namespace fauxnic::driver {
namespace {

// A seccomp filter may punish the calls with death, so a child tries them first.
bool CallsAreFatal() {
  if (prctl(PR_GET_SECCOMP) <= 0) return false;
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);  // No core.
    process_vm_readv(getpid(), nullptr, 0, nullptr, 0, 0);
    process_vm_writev(getpid(), nullptr, 0, nullptr, 0, 0);
    _exit(0);
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
         WTERMSIG(status) == SIGSYS;
}

// Whether a call failed because the thread has ended, or is now another program's.
bool Missed(int error) { return error == ESRCH || error == EFAULT; }

std::string Refusal(int error) {
  return absl::StrCat(std::strerror(error), "; see seccomp, Yama and PR_SET_DUMPABLE");
}

}  // namespace

absl::Status ProcessMemory::Attach(uint64_t canary_address, MemoryFile file) {
  canary_address_ = canary_address;
  file_ = std::move(file);
  const std::string obstacle = FindObstacle();
  if (obstacle.empty() || TakeSlowPath(obstacle)) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      "the fabric can reach its memory neither by /proc/self/mem nor by process_vm_writev (",
      obstacle, ")"));
}

std::string ProcessMemory::FindObstacle() {
  static const bool fatal = CallsAreFatal();
  if (fatal) return "seccomp forbids them";
  if (pid_ == 0) return "it is in another pid namespace";
  if (CopyOnce({}, true) >= 0) return "";
  if (errno == ESRCH && FindLiveThread() && CopyOnce({}, true) >= 0) return "";
  return Refusal(errno);
}

bool ProcessMemory::TakeSlowPath(const std::string& obstacle) {
  static bool said = false;
  slow_ = true;
  if (!file_.Reaches(canary_address_)) return false;
  if (!std::exchange(said, true)) {
    std::cerr << absl::StrCat(
        "fauxnic: DMA takes a slower path, since process_vm_readv and "
        "process_vm_writev can't reach a program (",
        obstacle, ")\n");
  }
  return true;
}

// A process outlives any one of its threads, even the first.
bool ProcessMemory::FindLiveThread() {
  std::error_code error;
  std::filesystem::directory_iterator task("/proc/" + std::to_string(pid_) + "/task", error);
  for (; !error && task != std::filesystem::directory_iterator(); task.increment(error)) {
    thread_ = std::stoi(task->path().filename());
    if (CopyOnce({}, true) >= 0 || !Missed(errno)) return true;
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

size_t ProcessMemory::Write(std::span<const Transfer> transfers) {
  if (storing_since_ns_ != nullptr) {
    storing_since_ns_->store(MonotonicNanoseconds(), std::memory_order_relaxed);
  }
  return Copy(transfers, true);
}

size_t ProcessMemory::Copy(std::span<const Transfer> transfers, bool writing) {
  size_t finished = 0;
  while (!gone_ && finished < transfers.size()) {
    if (slow_) {
      finished += file_.Copy(transfers.subspan(finished), writing);
      gone_ = finished < transfers.size() && !file_.Reaches(canary_address_);
      break;
    }
    const auto part =
        transfers.subspan(finished, std::min(kTransfersPerCall, transfers.size() - finished));
    const ssize_t copied = CopyOnce(part, writing);
    if (copied < 0) {
      if (errno == ENOMEM) break;
      gone_ = Missed(errno) ? !FindLiveThread() : !TakeSlowPath(Refusal(errno));
      continue;
    }
    finished += copied;
    if (std::cmp_less(copied, part.size())) break;
  }
  return finished;
}

ssize_t ProcessMemory::CopyOnce(std::span<const Transfer> transfers, bool writing) const {
  return (writing ? WriteInOneCall : ReadInOneCall)(thread_, canary_address_, transfers);
}

}  // namespace fauxnic::driver
