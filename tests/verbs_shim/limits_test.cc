// The device at the limits that it reports by default. These take a while and 5 GB, so they are in
// the slow tier: fauxnic run --hosts 2 -- build/tests/limit_tests

#include <unistd.h>

#include <deque>

#include "tests/support/child_process.h"
#include "tests/support/verbs_matchers.h"

namespace fauxnic::test {
namespace {

template <typename Create>
void ExpectRefusal(const std::string& cause, Create create) {
  ::testing::internal::CaptureStderr();
  const int error = Refusal(create());
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), ::testing::HasSubstr(cause));
  EXPECT_EQ(error, ENOMEM);
}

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
  ibv_qp_init_attr_ex recipe = peer.QpRecipe();
  ExpectRefusal("the device's limit",
                [&] { return ibv_create_qp_ex(peer.context.get(), &recipe); });
  EXPECT_THAT(Collect(peer.send_cq, all.size()), ::testing::Each(HasStatus(IBV_WC_SUCCESS)));
  EXPECT_EQ(peer.Word(0), 65536);
}

TEST(Limits, EveryOneOf1048576RegionsWorks) {
  constexpr uint32_t kBatch = 64;
  const ConnectedPair pair;
  const auto& [client, server] = pair;
  uint64_t word = 0;
  const auto create = [&, pd = server.pd.get()] {
    return ibv_reg_mr(pd, &word, sizeof(word), kAllAccess);
  };
  std::vector<Owned<ibv_mr>> all;
  while (1 + all.size() < 1 << 20) all.push_back(Own(create()));  // The server had one.
  ExpectRefusal("the device's limit", create);

  ibv_send_wr request = client.Request(IBV_WR_ATOMIC_FETCH_AND_ADD);
  request.wr.atomic.remote_addr = reinterpret_cast<uint64_t>(&word);
  for (size_t i = 0; i < all.size() + kBatch; ++i) {
    if (i >= kBatch) {
      ASSERT_THAT(client.NextSend(), HasStatus(IBV_WC_SUCCESS));
    }
    if (i >= all.size()) continue;
    request.wr.atomic.rkey = all[i]->rkey;
    ASSERT_EQ(client.Post(request, {client.At(0, 8)}), 0);
  }
  EXPECT_EQ(word, all.size());
}

bool ReadsIntact(const ConnectedPair& pair) {
  Require(pair.client.Post(IBV_WR_RDMA_READ, 1 << 16) == 0, "posting");
  return pair.client.NextSend().status == IBV_WC_SUCCESS &&
         pair.client.buffer == pair.server.buffer;
}

// This process is one of them, since librdmacm never closes a device that another test has used.
TEST(Limits, EveryOneOf256ProcessesWorks) {
  const auto transfer = [](ChildProcess& parent) {
    const ConnectedPair pair;
    parent.Meet();
    parent.Meet();
    parent.Exchange(ReadsIntact(pair));
    pause();
  };
  std::deque<ChildProcess> children;
  for (int i = 1; i < 256; ++i) children.emplace_back(transfer).Meet();
  const ConnectedPair own;
  ChildProcess one_more([](ChildProcess& parent) {
    ExpectRefusal("at most 256 processes", [] { return OpenDevice(0); });
    parent.Exchange(!HasFailure());
    pause();
  });
  EXPECT_TRUE(one_more.Exchange(false));
  EXPECT_TRUE(ReadsIntact(own));
  for (ChildProcess& child : children) child.Meet();
  for (ChildProcess& child : children) EXPECT_TRUE(child.Exchange(false));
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
