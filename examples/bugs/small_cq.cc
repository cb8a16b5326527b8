// More signalled requests complete than the CQ holds.

#include <unistd.h>

#include "rig.h"

int main(int argc, char** argv) {
  const bool fixed = Asked("fixed", argc, argv);
  End client("0", /*cq_depth=*/fixed ? kDepth : kDepth / 2);
  End server("1");
  Connect(client, server);

  for (uint32_t i = 0; i < kDepth; ++i)
    client.Post(IBV_WR_RDMA_WRITE, All(client.mr), All(server.mr));
  usleep(50'000);  // Other work.
  for (uint32_t i = 0; i < kDepth; ++i) client.Complete();
}
