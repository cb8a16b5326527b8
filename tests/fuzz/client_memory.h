#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace fauxnic::fuzz {

// The clients are in the fabric's own process, and an input can register any address. So while one
// of these lasts, the linker sends process_vm_readv and process_vm_writev here, where nothing else
// is mapped.
class ClientMemory {
 public:
  static constexpr uint64_t kStart = 0x10000;
  static constexpr uint64_t kSize = 0x10000;
  static constexpr uint64_t kCanary = kStart + kSize - 8;

  ClientMemory();
  ~ClientMemory();
  ClientMemory(const ClientMemory&) = delete;
  ClientMemory& operator=(const ClientMemory&) = delete;

  void AllowStores(uint64_t address, uint64_t length);
  // Whether the fabric has written anywhere else.
  bool trespassed() const { return trespassed_; }

  // As those calls do.
  ssize_t Copy(std::span<const iovec> local, std::span<const iovec> remote, bool writing);

 private:
  std::vector<char> bytes_ = std::vector<char>(kSize);
  std::vector<char> allowed_ = std::vector<char>(kSize);
  bool trespassed_ = false;
};

}  // namespace fauxnic::fuzz
