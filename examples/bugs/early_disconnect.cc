// The server takes a disconnection to mean that every completion has come.

#include <thread>

#include <rdma/rdma_verbs.h>

#include "rig.h"

namespace {

rdma_cm_id* MakeEndpoint(int flags) {
  rdma_addrinfo hints{};
  hints.ai_flags = flags;
  hints.ai_port_space = RDMA_PS_TCP;
  rdma_addrinfo* address = nullptr;
  Require(rdma_getaddrinfo("127.0.0.1", "7174", &hints, &address) == 0, "resolving");
  ibv_qp_init_attr recipe{};
  recipe.cap = {1, 1, 1, 1, 16};
  rdma_cm_id* id = nullptr;
  Require(rdma_create_ep(&id, address, nullptr, &recipe) == 0, "making an endpoint");
  rdma_freeaddrinfo(address);
  return id;
}

void SendAndLeave() {
  rdma_cm_id* const id = MakeEndpoint(0);
  Require(rdma_connect(id, nullptr) == 0, "connecting");
  char message[] = "last words";
  ibv_wc completion{};
  rdma_post_send(id, nullptr, message, sizeof(message), nullptr,
                 IBV_SEND_INLINE | IBV_SEND_SIGNALED);
  Require(rdma_get_send_comp(id, &completion) == 1, "sending");
  rdma_disconnect(id);
  rdma_destroy_ep(id);
}

}  // namespace

int main(int argc, char** argv) {
  const bool fixed = Asked("fixed", argc, argv);
  rdma_cm_id* const listener = MakeEndpoint(RAI_PASSIVE);
  Require(rdma_listen(listener, 1) == 0, "listening");
  std::thread client(SendAndLeave);
  rdma_cm_id* id = nullptr;
  Require(rdma_get_request(listener, &id) == 0, "waiting for a client");
  char room[16] = {};
  ibv_mr* const mr = rdma_reg_msgs(id, room, sizeof(room));
  rdma_post_recv(id, nullptr, room, sizeof(room), mr);
  Require(rdma_accept(id, nullptr) == 0, "accepting");

  rdma_cm_event* event = nullptr;
  Require(rdma_get_cm_event(id->channel, &event) == 0, "waiting for the end");
  rdma_ack_cm_event(event);
  // Each receive completes or is flushed once the QP is in error, so this wait always ends.
  if (fixed) rdma_disconnect(id);
  ibv_wc completion{};
  int count = ibv_poll_cq(id->recv_cq, 1, &completion);
  while (fixed && count == 0) count = ibv_poll_cq(id->recv_cq, 1, &completion);
  Require(count == 1 && completion.status == IBV_WC_SUCCESS, "getting the last message");

  if (!fixed) rdma_disconnect(id);
  client.join();
  rdma_dereg_mr(mr);
  rdma_destroy_ep(id);
  rdma_destroy_ep(listener);
}
