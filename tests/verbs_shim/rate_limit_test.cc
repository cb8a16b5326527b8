// Rate limits through plain verbs. Rates are measured on the wire, in model time.

#include <algorithm>
#include <thread>

#include "tests/support/departures.h"
#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

int Limit(const Owned<ibv_qp>& qp, uint32_t kbps, uint32_t burst = 0) {
  ibv_qp_rate_limit_attr limit = {
      .rate_limit = kbps, .max_burst_sz = burst, .typical_pkt_sz = 0, .comp_mask = 0};
  return ibv_modify_qp_rate_limit(qp.get(), &limit);
}

int StepWithLimit(const Peer& peer, ibv_qp_state state, uint32_t kbps) {
  auto [attributes, mask] = peer.StepTo(state);
  attributes.rate_limit = kbps;
  return ibv_modify_qp(peer.qp.get(), &attributes, mask | IBV_QP_RATE_LIMIT);
}

ibv_packet_pacing_caps CapabilitiesOf(const Peer& peer) {
  ibv_device_attr_ex device{};
  Require(ibv_query_device_ex(peer.context.get(), nullptr, &device) == 0, "querying");
  return device.packet_pacing_caps;
}

auto IsKbps(double kbps) { return ::testing::DoubleNear(kbps * 1e3, kbps * 1e3 * 0.01); }

class UnderEachScheduler : public VerbsTest, public ::testing::WithParamInterface<std::string> {
 protected:
  UnderEachScheduler() : VerbsTest({"pacing.scheduler=" + GetParam()}) {}
};
INSTANTIATE_TEST_SUITE_P(RateLimit, UnderEachScheduler,
                         ::testing::Values("timing-wheel", "token-bucket", "exact"));

TEST_P(UnderEachScheduler, HoldsFrom100KbpsToLineRate) {
  struct Case {
    uint32_t kbps;
    ibv_mtu mtu;
    uint32_t packets;
  };
  for (const auto [kbps, mtu, packets] :
       {Case{100, IBV_MTU_256, 20}, Case{10'000, IBV_MTU_1024, 100},
        Case{1'000'000, IBV_MTU_4096, 500}, Case{65'000'000, IBV_MTU_4096, 1000},
        Case{100'000'000, IBV_MTU_4096, 1000}}) {
    const uint32_t length = packets * (128U << mtu);
    const ConnectedPair pair({.buffer_size = length, .path_mtu = mtu});
    ASSERT_EQ(Limit(pair.client.qp, kbps, 1), 0);
    ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, length), 0);
    ASSERT_THAT(pair.client.NextSend(), HasStatus(IBV_WC_SUCCESS)) << kbps;
    EXPECT_THAT(SteadyRate(DeparturesOf(pair.client, packets)), IsKbps(kbps));
    EXPECT_EQ(pair.server.buffer, pair.client.buffer);
  }
}

// One long message is under way throughout, and its PSNs tell which packets each limit applied to.
TEST_P(UnderEachScheduler, FollowsAChangeUpAndDownAndToNone) {
  constexpr uint32_t kPackets = 20'000;
  constexpr uint32_t kSettling = 30;
  constexpr uint32_t kMeasured = 60;
  const ConnectedPair pair({.buffer_size = kPackets * 1024});
  const Peer& client = pair.client;
  const auto sent = [&, first = client.Query().sq_psn] {
    return (client.Query().sq_psn - first) & 0xffffff;
  };

  std::vector<std::pair<uint32_t, uint32_t>> rates_from;
  for (const uint32_t kbps : {5'000, 12'000, 3'000}) {
    ASSERT_EQ(Limit(client.qp, kbps), 0);
    if (rates_from.empty()) PostAtOnce(client, IBV_WR_RDMA_WRITE, 1, kPackets * 1024);
    const uint32_t first = rates_from.emplace_back(kbps, sent() + kSettling).second;
    ASSERT_LT(first + kMeasured, kPackets / 2);
    while (sent() <= first + kMeasured) std::this_thread::sleep_for(5ms);
  }
  ASSERT_EQ(Limit(client.qp, 0), 0);
  ASSERT_THAT(client.NextSend(), HasStatus(IBV_WC_SUCCESS));

  const Departures packets = DeparturesOf(client, kPackets);
  for (const auto& [kbps, first] : rates_from) {
    EXPECT_THAT(RateBetween(packets, first, first + kMeasured), IsKbps(kbps));
  }
  EXPECT_THAT(SteadyRate(packets), IsKbps(100'000'000));
}

using RateLimit = VerbsTest;

TEST_F(RateLimit, HoldsOnEveryServiceWhenSetOnTheWayToReady) {
  RestartWith({});
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}) {
    Peer client(0, {.type = type});
    Peer server(1, {.type = type});
    server.Connect(client.card());
    client.Connect(server.card(), IBV_QPS_RTR);
    ASSERT_EQ(StepWithLimit(client, IBV_QPS_RTS, 200'000), 0);
    EXPECT_EQ(client.Query().rate_limit, 200'000);
    PostAtOnce(client, type == IBV_QPT_UD ? IBV_WR_SEND : IBV_WR_RDMA_WRITE, 64, 1000);
    Collect(client.send_cq, 64);
    EXPECT_THAT(SteadyRate(DeparturesOf(client, 64)), IsKbps(200'000)) << type;
  }
}

TEST_F(RateLimit, BoundsTheResponsesToReads) {
  RestartWith({});
  Peer client(0);
  Peer server(1);
  client.Connect(server.card());
  server.Connect(client.card(), IBV_QPS_INIT);
  ASSERT_EQ(StepWithLimit(server, IBV_QPS_RTR, 200'000), 0);
  ASSERT_EQ(client.Post(IBV_WR_RDMA_READ, 64 * 1024), 0);
  ASSERT_THAT(client.NextSend(), HasStatus(IBV_WC_SUCCESS));
  EXPECT_THAT(SteadyRate(DeparturesOf(server, 64)), IsKbps(200'000));
}

TEST_F(RateLimit, ItsBurstIsTheDepthOfTheTokenBucket) {
  RestartWith({"pacing.scheduler=token-bucket"});
  for (const uint32_t burst : {5'000, 30'000}) {
    const ConnectedPair pair;
    ASSERT_EQ(Limit(pair.client.qp, 100'000, burst), 0);
    std::this_thread::sleep_for(10ms);  // For the bucket to fill.
    ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 64 * 1024), 0);
    ASSERT_THAT(pair.client.NextSend(), HasStatus(IBV_WC_SUCCESS));

    const Departures packets = DeparturesOf(pair.client, 64);
    double sent = 0;
    double most_ahead = 0;
    for (const Departure& packet : packets) {
      sent += packet.wire_bytes;
      most_ahead = std::max(most_ahead, sent - ((packet.seconds - packets[0].seconds) * 1e8 / 8));
    }
    EXPECT_NEAR(most_ahead, burst, burst * 0.01);
  }
}

TEST_F(RateLimit, TakesTheRangeThatTheDeviceReports) {
  const ConnectedPair pair;
  const ibv_packet_pacing_caps range = CapabilitiesOf(pair.client);
  EXPECT_EQ(range.supported_qpts, 1 << IBV_QPT_RC | 1 << IBV_QPT_UC | 1 << IBV_QPT_UD |
                                      1 << IBV_QPT_XRC_SEND | 1 << IBV_QPT_XRC_RECV);
  EXPECT_EQ(range.qp_rate_limit_min, 1);
  EXPECT_EQ(range.qp_rate_limit_max, 100'000'000);
  EXPECT_EQ(Limit(pair.client.qp, range.qp_rate_limit_min), 0);
  EXPECT_EQ(Limit(pair.client.qp, range.qp_rate_limit_max), 0);
  EXPECT_EQ(Limit(pair.client.qp, range.qp_rate_limit_max + 1), EINVAL);
  EXPECT_EQ(Limit(pair.client.qp, 0, 4096), EINVAL);
  ibv_qp_rate_limit_attr unknown = {1000, 0, 0, 1};
  EXPECT_EQ(ibv_modify_qp_rate_limit(pair.client.qp.get(), &unknown), EINVAL);
  EXPECT_EQ(pair.client.Query().rate_limit, range.qp_rate_limit_max);
}

TEST_F(RateLimit, IsSetOnlyInSomeMovesAndLastsUntilAReset) {
  Peer peer(0);
  peer.remote = peer.card();
  EXPECT_EQ(Limit(peer.qp, 1000), EINVAL);
  EXPECT_EQ(StepWithLimit(peer, IBV_QPS_INIT, 1000), EINVAL);
  peer.Connect(peer.card());
  ibv_qp_attr change{};
  change.rate_limit = 1000;
  EXPECT_EQ(ibv_modify_qp(peer.qp.get(), &change, IBV_QP_RATE_LIMIT), 0);
  ASSERT_EQ(peer.SetState(IBV_QPS_SQD), 0);
  EXPECT_EQ(Limit(peer.qp, 2000), EINVAL);
  ASSERT_EQ(peer.SetState(IBV_QPS_RTS), 0);
  EXPECT_EQ(peer.Query().rate_limit, 1000);
  ASSERT_EQ(peer.SetState(IBV_QPS_RESET), 0);
  EXPECT_EQ(peer.Query().rate_limit, 0);
}

TEST_F(RateLimit, RoundRobinHasNone) {
  RestartWith({"pacing.scheduler=round-robin"});
  const ConnectedPair pair;
  EXPECT_EQ(CapabilitiesOf(pair.client).supported_qpts, 0);
  EXPECT_EQ(CapabilitiesOf(pair.client).qp_rate_limit_max, 0);
  EXPECT_EQ(Limit(pair.client.qp, 1000), EOPNOTSUPP);
}

TEST_F(RateLimit, AModifyThatFindsTheTableFullChangesNothing) {
  RestartWith({"nic.pacer.rate_table=1"});
  const ConnectedPair pair;
  ASSERT_EQ(Limit(pair.client.qp, 200'000), 0);
  EXPECT_EQ(Limit(pair.client.qp, 400'000), ENOSPC);
  EXPECT_EQ(pair.client.Query().rate_limit, 200'000);
  ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 64 * 1024), 0);
  EXPECT_THAT(SteadyRate(DeparturesOf(pair.client, 64)), IsKbps(200'000));

  Peer other(0);
  other.Connect(other.card(), IBV_QPS_RTR);
  EXPECT_EQ(StepWithLimit(other, IBV_QPS_RTS, 400'000), ENOSPC);
  EXPECT_EQ(other.state(), IBV_QPS_RTR);
  EXPECT_EQ(other.Query().retry_cnt, 0);
  EXPECT_EQ(other.Query().rate_limit, 0);
  EXPECT_EQ(Limit(pair.server.qp, 400'000), 0) << "each NIC has its own table";
}

TEST_F(RateLimit, AnEntryIsFreedWithItsLastQueuePair) {
  RestartWith({"nic.pacer.rate_table=1"});
  ConnectedPair lifted, reset, destroyed, waiting;
  for (const ConnectedPair* pair : {&lifted, &reset, &destroyed}) {
    ASSERT_EQ(Limit(pair->client.qp, 1000), 0);
  }
  EXPECT_EQ(Limit(waiting.client.qp, 1000, 4096), ENOSPC) << "another burst is another entry";
  ASSERT_EQ(Limit(lifted.client.qp, 0), 0);
  ASSERT_EQ(reset.client.SetState(IBV_QPS_RESET), 0);
  EXPECT_EQ(Limit(waiting.client.qp, 2000), ENOSPC);
  destroyed.client.qp.reset();
  EXPECT_EQ(Limit(waiting.client.qp, 2000), 0);
}

}  // namespace
}  // namespace fauxnic::test
