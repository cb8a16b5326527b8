// The server hangs up when it has the last message that it expects, though the client has more to
// write.

#include <utility>

#include "rig.h"

int main(int argc, char** argv) {
  const bool fixed = Asked("fixed", argc, argv);
  End client("0");
  End server("1");
  Connect(client, server);
  const auto say_goodbye = [&] {
    server.Receive(All(server.mr));
    client.Post(IBV_WR_SEND, All(client.mr));
    client.Complete();
    server.Complete();
    ibv_destroy_qp(std::exchange(server.qp, nullptr));
  };

  if (!fixed) say_goodbye();
  client.Post(IBV_WR_RDMA_WRITE, All(client.mr), All(server.mr));
  client.Complete();
  if (fixed) say_goodbye();
}
