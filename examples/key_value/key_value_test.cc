#include "key_value.h"

#include <chrono>

#include <fauxnic/testing.h>

namespace key_value {
namespace {

using namespace std::chrono_literals;
using fauxnic::testing::HasStatus;
using fauxnic::testing::Succeeded;

using KeyValue = fauxnic::testing::FabricTest;

TEST_F(KeyValue, AGetSeesAPutOnceItIsServed) {
  auto [near, far] = Connect();
  Server server(far.qp());
  Client client(near.qp(), server.table());
  EXPECT_THAT(client.Put(7, "seven"), Succeeded());
  EXPECT_EQ(client.Get(7), "");
  ASSERT_TRUE(RunUntil([&] { return server.ServeOne(); }));
  EXPECT_EQ(client.Get(7), "seven");
}

TEST_F(KeyValue, APutFailsIfTheServerFallsBehind) {
  auto [near, far] = Connect({.rnr_retry = 2});
  const Server server(far.qp());
  Client client(near.qp(), server.table());
  for (size_t i = 0; i < Server::kBacklog; ++i) EXPECT_THAT(client.Put(1, "one"), Succeeded());
  EXPECT_THAT(client.Put(1, "too many"), HasStatus(IBV_WC_RNR_RETRY_EXC_ERR));
}

// The seconds are virtual, so on the model this takes milliseconds.
TEST_F(KeyValue, APutToADeadServerGivesUpAfterFourSeconds) {
  auto [near, far] = Connect({.timeout = 18, .retry_cnt = 3});
  Client client(near.qp(), {});
  ibv_qp_attr death{};
  death.qp_state = IBV_QPS_ERR;
  ASSERT_EQ(ibv_modify_qp(far.qp(), &death, IBV_QP_STATE), 0);
  EXPECT_THAT(client.Put(1, "anyone?"), HasStatus(IBV_WC_RETRY_EXC_ERR));
  EXPECT_GT(now(), 4s);
}

// Counters need the model, so hardware skips this one.
TEST_F(KeyValue, AGetIsOnePacketEachWay) {
  auto [near, far] = Connect();
  const Server server(far.qp());
  EXPECT_EQ(Client(near.qp(), server.table()).Get(3), "");
  EXPECT_EQ(near.counters().packets_sent, 1U);
  EXPECT_EQ(far.counters().packets_sent, 1U);
}

}  // namespace
}  // namespace key_value
