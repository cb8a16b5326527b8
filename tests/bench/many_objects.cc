// Makes many QPs or MRs, writes through each, and destroys them. It needs two hosts.
// usage: many_objects qps|mrs COUNT

#include <cstdint>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/verbs_peer.h"

namespace fauxnic::test {
namespace {

constexpr PeerOptions kSmall = {.capacities = {1, 1, 1, 1, 0}, .timeout = 14};

void WriteWith(uint32_t remote_key, const Peer& client) {
  ibv_send_wr request = client.Request(IBV_WR_RDMA_WRITE);
  request.wr.rdma.rkey = remote_key;
  Require(client.Post(request, {client.At(0, 8)}) == 0, "posting a write");
  Require(client.NextSend().status == IBV_WC_SUCCESS, "a write");
}

void UseQps(size_t count) {
  Peer client(0, kSmall);
  Peer server(1, kSmall);
  std::vector<Owned<ibv_qp>> made;
  for (size_t i = 0; i < count; ++i) {
    client.Connect(server.card());
    server.Connect(client.card());
    WriteWith(server.mr->rkey, client);
    for (Peer* peer : {&client, &server}) made.push_back(std::exchange(peer->qp, peer->NewQp()));
  }
}

void UseMrs(size_t count) {
  ConnectedPair pair(kSmall);
  std::vector<Owned<ibv_mr>> made(count);
  for (Owned<ibv_mr>& region : made) {
    region = Own(ibv_reg_mr(pair.server.pd.get(), pair.server.buffer.data(), 8, kAllAccess));
  }
  for (const Owned<ibv_mr>& region : made) WriteWith(region->rkey, pair.client);
}

}  // namespace
}  // namespace fauxnic::test

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  fauxnic::test::Require(arguments.size() == 2, "reading the arguments: qps|mrs COUNT");
  (arguments[0] == "qps" ? fauxnic::test::UseQps : fauxnic::test::UseMrs)(std::stoul(arguments[1]));
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
