// A cached registration outlives its mapping, and the address is used again. Hardware would send
// the old pages.

#include <sys/mman.h>

#include <utility>

#include "rig.h"

namespace {

void* MapAt(void* address, char content) {
  void* const pages =
      mmap(address, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Require(pages != MAP_FAILED, "mapping");
  return std::memset(pages, content, kSize);
}

}  // namespace

int main(int argc, char** argv) {
  const bool fixed = Asked("fixed", argc, argv);
  End client("0");
  End server("1");
  Connect(client, server);
  ibv_mr* cached = nullptr;
  void* message = nullptr;
  for (const char content : {'a', 'b'}) {
    message = MapAt(message, content);
    if (cached == nullptr || cached->addr != message)
      cached = ibv_reg_mr(client.pd, message, kSize, 0);
    client.Post(IBV_WR_RDMA_WRITE, All(cached), All(server.mr));
    client.Complete();
    if (fixed) ibv_dereg_mr(std::exchange(cached, nullptr));
    munmap(message, kSize);
  }
  if (cached != nullptr) ibv_dereg_mr(cached);
}
