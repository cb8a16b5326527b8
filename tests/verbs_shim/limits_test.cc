// The device at the limits that it reports by default. These take a while and 5 GB, so they are in
// the slow tier: fauxnic run --hosts 2 -- build/tests/limit_tests

#include "tests/support/verbs_matchers.h"

namespace fauxnic::test {
namespace {

TEST(Limits, AMessageOfTwoGigabytesCanUseHalfOfAllPsns) {
  constexpr uint32_t kSize = 1U << 31;
  const PeerOptions options = {.buffer_size = kSize, .path_mtu = IBV_MTU_256};
  ConnectedPair pair(options);
  auto& [client, server] = pair;
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
    client.buffer.front() ^= 1;
    client.buffer.back() ^= 1;
    ASSERT_EQ(client.Post(opcode, kSize, 1), 0);
    ASSERT_EQ(client.Post(IBV_WR_RDMA_READ, 0, 2), 0);
    EXPECT_THAT(Collect(client.send_cq, 2), ElementsAre(Completed(1), Completed(2)));
    EXPECT_TRUE(client.buffer == server.buffer);
  }
}

TEST(Limits, EveryOneOf65536QueuePairsWorks) {
  Peer peer(0, {.capacities = {1, 0, 1, 0, 0}, .cq_depth = 65536, .timeout = 14});
  peer.Word(0) = 0;
  peer.qp.reset();
  std::vector<Owned<ibv_qp>> all;
  for (int i = 0; i < 65536; ++i) {
    peer.qp = peer.NewQp();
    peer.Connect(peer.card());
    ASSERT_EQ(peer.Post(peer.Request(IBV_WR_ATOMIC_FETCH_AND_ADD), {peer.At(8, 8)}), 0);
    all.push_back(std::move(peer.qp));
  }
  EXPECT_THROW(peer.NewQp(), std::runtime_error);
  EXPECT_THAT(Collect(peer.send_cq, all.size()), ::testing::Each(HasStatus(IBV_WC_SUCCESS)));
  EXPECT_EQ(peer.Word(0), 65536);
}

TEST(Limits, AQueueCanBeDestroyedAfterMoreEventsThanAreKept) {
  Peer peer(0);
  peer.Connect(peer.card());
  ASSERT_EQ(peer.SetState(IBV_QPS_ERR), 0);
  for (int i = 0; i < (1 << 20) + 1000; ++i) {
    ASSERT_EQ(ibv_req_notify_cq(peer.receive_cq.get(), 0), 0);
    ASSERT_EQ(peer.PostReceive({}), 0);
    peer.NextReceive();
  }
  peer.qp.reset();
  EXPECT_EQ(ibv_destroy_cq(peer.receive_cq.release()), 0);
}

}  // namespace
}  // namespace fauxnic::test
