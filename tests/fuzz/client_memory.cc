#include "tests/fuzz/client_memory.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace fauxnic::fuzz {
namespace {

ClientMemory* present_memory = nullptr;

}  // namespace

ClientMemory::ClientMemory() { present_memory = this; }

ClientMemory::~ClientMemory() { present_memory = nullptr; }

void ClientMemory::AllowStores(uint64_t address, uint64_t length) {
  const auto offset_of = [](uint64_t at) {
    return std::clamp(at, kStart, kStart + kSize) - kStart;
  };
  const uint64_t end = address + std::min(length, ~address);
  std::memset(allowed_.data() + offset_of(address), 1, offset_of(end) - offset_of(address));
}

ssize_t ClientMemory::Copy(std::span<const iovec> local, std::span<const iovec> remote,
                           bool writing) {
  ssize_t copied = 0;
  size_t used = 0;  // Of the first local range.
  for (const iovec& range : remote) {
    uint64_t offset = reinterpret_cast<uint64_t>(range.iov_base) - kStart;
    for (size_t left = range.iov_len; left > 0 && !local.empty();) {
      if (offset >= kSize) {
        errno = EFAULT;
        return copied > 0 ? copied : -1;
      }
      const size_t size = std::min({left, local.front().iov_len - used, kSize - offset});
      char* const ours = static_cast<char*>(local.front().iov_base) + used;
      std::memcpy(writing ? &bytes_[offset] : ours, writing ? ours : &bytes_[offset], size);
      // Each call begins with the canary, wherever the client has said that it is.
      if (writing && copied > 0 && std::memchr(&allowed_[offset], 0, size) != nullptr)
        trespassed_ = true;
      copied += static_cast<ssize_t>(size);
      offset += size;
      left -= size;
      used += size;
      if (used < local.front().iov_len) continue;
      local = local.subspan(1);
      used = 0;
    }
  }
  return copied;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" {

decltype(process_vm_readv) __real_process_vm_readv;
decltype(process_vm_writev) __real_process_vm_writev;

ssize_t __wrap_process_vm_readv(pid_t pid, const iovec* local, size_t locals, const iovec* remote,
                                size_t remotes, uint64_t flags) {
  return present_memory != nullptr
             ? present_memory->Copy({local, locals}, {remote, remotes}, false)
             : __real_process_vm_readv(pid, local, locals, remote, remotes, flags);
}

ssize_t __wrap_process_vm_writev(pid_t pid, const iovec* local, size_t locals, const iovec* remote,
                                 size_t remotes, uint64_t flags) {
  return present_memory != nullptr
             ? present_memory->Copy({local, locals}, {remote, remotes}, true)
             : __real_process_vm_writev(pid, local, locals, remote, remotes, flags);
}
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace fauxnic::fuzz
