// A flag is written after its data, into a region whose stores may land in any order.

#include "rig.h"

int main(int argc, char** argv) {
  const bool fixed = Asked("fixed", argc, argv);
  End client("0");
  End server("1");
  Connect(client, server);
  ibv_mr* const mailbox = ibv_reg_mr(server.pd, server.buffer, kSize,
                                     kAccess | (fixed ? 0 : IBV_ACCESS_RELAXED_ORDERING));
  std::memset(client.buffer, 1, kSize);
  const auto write = [&](uint32_t offset, uint32_t length) {
    client.Post(IBV_WR_RDMA_WRITE, {All(client.mr).addr + offset, length, client.mr->lkey},
                {All(mailbox).addr + offset, length, mailbox->rkey});
  };
  write(0, kSize - 1);
  write(kSize - 1, 1);

  const volatile char* const seen = server.buffer;
  while (seen[kSize - 1] == 0) {
  }
  for (uint32_t i = 0; i < kSize; ++i) Require(seen[i] == 1, "finding the data behind the flag");
  client.Complete();
  client.Complete();
  ibv_dereg_mr(mailbox);
}
