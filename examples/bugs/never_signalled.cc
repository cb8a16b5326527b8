// Only a completion frees a send queue's slots, and no request here asks for one.

#include "rig.h"

int main(int argc, char** argv) {
  const bool fixed = Asked("fixed", argc, argv);
  End client("0");
  End server("1");
  Connect(client, server);

  for (int i = 1; i <= 100; ++i) {
    const bool signal = fixed && i % 10 == 0;
    Require(client.Post(IBV_WR_RDMA_WRITE, All(client.mr), All(server.mr),
                        signal ? IBV_SEND_SIGNALED : 0) == 0,
            "posting");
    if (signal) client.Complete();
  }
}
