// The first receive is posted after connecting, and races the peer's first send.

#include <thread>

#include "rig.h"

int main(int argc, char** argv) {
  const bool fixed = Asked("fixed", argc, argv);
  End client("0");
  End server("1");
  Connect(client, server, /*rnr_retry=*/0);
  if (fixed) server.Receive(All(server.mr));

  // The client has heard that the server is connected.
  std::thread sender([&] {
    client.Post(IBV_WR_SEND, All(client.mr));
    client.Complete();
  });
  if (!fixed) server.Receive(All(server.mr));
  server.Complete();
  sender.join();
}
