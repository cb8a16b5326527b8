// Registers LENGTH bytes that start OFFSET into a page. Prints how many microseconds that took, and
// then the frame that pagemap gives for each page. usage: register_pages OFFSET LENGTH

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>

#include <infiniband/verbs.h>

int main(int argc, char** argv) try {
  constexpr uint64_t kPage = 4096;
  if (argc != 3) return 2;
  const uint64_t offset = std::stoull(argv[1]);
  const uint64_t length = std::stoull(argv[2]);
  auto* const memory = static_cast<char*>(
      mmap(nullptr, offset + length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ibv_pd* const domain = ibv_alloc_pd(ibv_open_device(ibv_get_device_list(nullptr)[0]));

  const int access = IBV_ACCESS_LOCAL_WRITE;
  const auto start = std::chrono::steady_clock::now();
  if (ibv_reg_mr(domain, memory + offset, length, access) == nullptr) return 1;
  std::cout << (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1) << '\n';

  const int pagemap = open("/proc/self/pagemap", O_RDONLY);
  for (uint64_t at = 0; at < offset + length; at += kPage) {
    const uint64_t page = reinterpret_cast<uint64_t>(memory + at) / kPage;
    uint64_t entry = 0;
    if (pread(pagemap, &entry, sizeof(entry), static_cast<off_t>(page * sizeof(entry))) < 0)
      return 1;
    std::cout << "0x" << std::hex << entry % (uint64_t{1} << 55) << '\n';
  }
  return 0;
} catch (const std::exception&) {
  return 2;
}
