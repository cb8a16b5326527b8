// A read is given up on and its buffer goes back to a pool, but the NIC still has the request.

#include "rig.h"

int main(int argc, char** argv) {
  const bool fixed = Asked("fixed", argc, argv);
  End client("0");
  End server("1");
  Connect(client, server);
  std::memset(server.buffer, 's', kSize);
  client.Post(IBV_WR_RDMA_READ, All(client.mr), All(server.mr));

  // Its caller has lost interest, and the buffer gets a new owner.
  if (fixed) client.Complete();
  std::memset(client.buffer, 'n', kSize);

  if (!fixed) client.Complete();
  std::printf("the new owner has '%c'\n", client.buffer[0]);
}
