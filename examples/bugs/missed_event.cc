// A completion that comes between an empty poll and the arming raises no event.

#include <thread>

#include "rig.h"

int main(int argc, char** argv) {
  const bool fixed = Asked("fixed", argc, argv);
  End client("0");
  End server("1");
  Connect(client, server);
  server.Receive(All(server.mr));
  std::thread sender([&] {
    client.Post(IBV_WR_SEND, All(client.mr));
    client.Complete();
  });

  ibv_wc completion{};
  while (ibv_poll_cq(server.cq, 1, &completion) == 0) {
    ibv_req_notify_cq(server.cq, 0);
    if (fixed && ibv_poll_cq(server.cq, 1, &completion) == 1) break;
    ibv_cq* cq = nullptr;
    void* cookie = nullptr;
    Require(ibv_get_cq_event(server.channel, &cq, &cookie) == 0, "waiting");
    ibv_ack_cq_events(cq, 1);
  }
  sender.join();
}
