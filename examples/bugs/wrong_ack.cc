// An event is acknowledged on another CQ than its own, so destroying either blocks.

#include "rig.h"

int main(int argc, char** argv) {
  const bool fixed = Asked("fixed", argc, argv);
  End client("0");
  End server("1");
  Connect(client, server);
  ibv_req_notify_cq(client.cq, 0);
  client.Post(IBV_WR_RDMA_WRITE, All(client.mr), All(server.mr));

  ibv_cq* ready = nullptr;
  void* cookie = nullptr;
  Require(ibv_get_cq_event(client.channel, &ready, &cookie) == 0, "waiting");
  ibv_ack_cq_events(fixed ? ready : server.cq, 1);
  client.Complete();
}
