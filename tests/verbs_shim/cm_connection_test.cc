// Connections and lookups that go as their programs intend.

#include <thread>

#include "tests/support/cm_fixture.h"

namespace fauxnic::test {
namespace {

using cm::Kind;
using stepped_fabric::Lose;
using stepped_fabric::Skip;
using stepped_fabric::TakeDatagrams;

std::string Text(size_t size) {
  const std::vector<uint8_t> bytes = Pattern(size, size);
  return {bytes.begin(), bytes.end()};
}

std::string Padded(std::string text, size_t size) {
  text.resize(size);
  return text;
}

// Only `rdma_create_ep` takes a type of queue pair.
Id XrcId(const CmChannel& events, ibv_qp_type type) {
  Address here(kHere, 0);
  rdma_addrinfo recipe{};
  recipe.ai_flags = RAI_PASSIVE;
  recipe.ai_qp_type = type;
  recipe.ai_port_space = RDMA_PS_IB;
  recipe.ai_src_addr = here.get();
  rdma_cm_id* id = nullptr;
  Require(rdma_create_ep(&id, &recipe, nullptr, nullptr) == 0, "creating an endpoint");
  Require(rdma_migrate_id(id, events.get()) == 0, "migrating");
  return Id(id);
}

int MaskToConnect(const Id& id) {
  int all = 0;
  for (const ibv_qp_state state : {IBV_QPS_RTR, IBV_QPS_RTS}) {
    ibv_qp_attr attributes{};
    attributes.qp_state = state;
    int mask = 0;
    Require(rdma_init_qp_attr(id.get(), &attributes, &mask) == 0, "asking for attributes");
    all |= mask;
  }
  return all;
}

TEST_F(RdmaCm, ConnectsCarriesDataAndDisconnectsOverBothFamilies) {
  for (const std::string ip : {kHere, "fd66:6175:7800::1"}) {
    CmPair pair(ip);
    pair.Establish();
    EXPECT_EQ(IpOf(rdma_get_peer_addr(pair.server.get())), ip);
    EXPECT_EQ(IpOf(rdma_get_local_addr(pair.client.get())), ip);
    EXPECT_EQ(ntohs(rdma_get_dst_port(pair.server.get())), PortOf(pair.client));
    EXPECT_EQ(PortOf(pair.server), PortOf(pair.listener));
    EXPECT_EQ(Carry(pair.client, pair.server, "there"), "there");
    EXPECT_EQ(Carry(pair.server, pair.client, "back"), "back");
    pair.Disconnect();
    EXPECT_EQ(TakeDatagrams(), "REQ REP RTU DREQ DREP");

    Skip(400ms);
    EXPECT_FALSE(pair.active.has_event() || pair.passive.has_event());
    Skip(200ms);
    pair.active.Next(RDMA_CM_EVENT_TIMEWAIT_EXIT);
    pair.passive.Next(RDMA_CM_EVENT_TIMEWAIT_EXIT);
  }
}

TEST_F(RdmaCm, SynchronousIdsWaitForEachStep) {
  const auto synchronous = [] {
    rdma_cm_id* id = nullptr;
    Require(rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP) == 0, "creating an ID");
    return Id(id);
  };
  const Id listener = synchronous();
  ASSERT_EQ(rdma_listen(listener.get(), 0), 0);
  const auto towards = [&](uint16_t port) {
    Id id = synchronous();
    EXPECT_EQ(rdma_resolve_addr(id.get(), nullptr, Address(kHere, port).get(), 2000), 0);
    EXPECT_EQ(rdma_resolve_route(id.get(), 2000), 0);
    AddQp(id);
    return id;
  };
  EXPECT_EQ(Connect(towards(7)), ECONNREFUSED);

  const Id client = towards(PortOf(listener));
  Id server;
  std::jthread accepting([&] {
    rdma_cm_id* id = nullptr;
    ASSERT_EQ(rdma_get_request(listener.get(), &id), 0);
    server.reset(id);
    AddQp(server);
    EXPECT_EQ(rdma_accept(id, nullptr), 0);
  });
  EXPECT_EQ(Connect(client), 0);
  accepting.join();
  EXPECT_EQ(Carry(client, server, "hello"), "hello");
}

TEST_F(RdmaCm, PrivateDataFillsItsRoomAndNoMore) {
  CmPair pair;
  EXPECT_EQ(Connect(pair.client, Text(57)), EINVAL);
  pair.SendRequest(Text(56));
  EXPECT_EQ(pair.TakeRequest().data, Text(56));
  pair.SendReply(Text(196));
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_ESTABLISHED).data, Text(196));

  CmPair other;
  other.SendRequest("hi");
  EXPECT_EQ(other.TakeRequest().data, Padded("hi", 56));
  EXPECT_THROW(other.SendReply(Text(197)), std::runtime_error);
  EXPECT_EQ(other.active.Next(RDMA_CM_EVENT_REJECTED).status, kConsumerReject);
}

TEST_F(RdmaCm, ParametersReachTheOtherEndAndBothQueuePairs) {
  CmPair pair;
  rdma_conn_param asked{};
  asked.responder_resources = 2;
  asked.initiator_depth = 3;
  asked.retry_count = 4;
  asked.rnr_retry_count = 5;
  ASSERT_EQ(rdma_connect(pair.client.get(), &asked), 0);
  const CmEvent request = pair.TakeRequest();
  EXPECT_EQ(request.listen_id, pair.listener.get());
  rdma_conn_param granted = request.param.conn;
  EXPECT_EQ(std::tuple(granted.responder_resources, granted.initiator_depth, granted.qp_num),
            std::tuple(3, 2, pair.client->qp->qp_num));
  granted.private_data_len = 0;
  granted.initiator_depth = 1;
  granted.rnr_retry_count = 6;
  ASSERT_EQ(rdma_accept(pair.server.get(), &granted), 0);
  pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);

  const auto settings = [](const Id& id) {
    const ibv_qp_attr qp = Query(id);
    return std::vector<int>{qp.max_rd_atomic, qp.max_dest_rd_atomic, qp.retry_cnt, qp.rnr_retry,
                            qp.timeout};
  };
  EXPECT_EQ(settings(pair.client), (std::vector{3, 1, 4, 6, 17}));
  EXPECT_EQ(settings(pair.server), (std::vector{1, 3, 4, 5, 17}));
}

TEST_F(RdmaCm, ARejectionCarriesPrivateData) {
  CmPair pair;
  pair.SendRequest();
  pair.TakeRequest();
  EXPECT_EQ(ErrnoOf(rdma_reject(pair.server.get(), Text(149).data(), 149)), EINVAL);
  ASSERT_EQ(rdma_reject(pair.server.get(), Text(148).data(), 148), 0);
  const CmEvent rejected = pair.active.Next(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(rejected.status, kConsumerReject);
  EXPECT_EQ(rejected.data, Text(148));
  EXPECT_EQ(Query(pair.client).qp_state, IBV_QPS_ERR);
}

TEST_F(RdmaCm, ALookupFindsADatagramQueuePairDespiteLosses) {
  for (const std::string ip : {kHere, "fd66:6175:7800::1"}) {
    CmPair pair(ip, RDMA_PS_UDP);
    for (const Kind kind : {Kind::kLookup, Kind::kLookupReply}) Lose(kind);
    EXPECT_EQ(Connect(pair.client, Text(181)), EINVAL);
    pair.SendRequest(Text(180));
    for (int i = 0; i < 2; ++i) {
      Skip(kOneRetry);
      EXPECT_EQ(pair.TakeRequest().data, Text(180));
      pair.SendReply(Text(136));
    }
    CmEvent found = pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);
    EXPECT_EQ(TakeDatagrams(), "SIDR_REQ(lost) SIDR_REQ SIDR_REP(lost) SIDR_REQ SIDR_REP");
    EXPECT_EQ(found.data, Text(136));
    EXPECT_EQ(found.param.ud.qkey, RDMA_UDP_QKEY);
    EXPECT_EQ(Carry(pair.client, pair.server, "datagram", &found), "datagram");
  }
}

TEST_F(RdmaCm, ARejectedLookupIsUnreachable) {
  CmPair pair(kHere, RDMA_PS_UDP);
  pair.SendRequest();
  pair.TakeRequest();
  ASSERT_EQ(rdma_reject(pair.server.get(), "no", 2), 0);
  const CmEvent refusal = pair.active.Next(RDMA_CM_EVENT_UNREACHABLE);
  EXPECT_EQ(refusal.status, 2);
  EXPECT_EQ(refusal.data, Padded("no", 136));
}

TEST_F(RdmaCm, MigrationTakesUnreadEventsAlong) {
  const CmChannel third;
  CmPair pair;
  pair.SendRequest();
  ASSERT_EQ(TakeDatagrams(), "REQ");
  ASSERT_EQ(rdma_migrate_id(pair.listener.get(), third.get()), 0);
  EXPECT_FALSE(pair.passive.has_event());
  pair.server.reset(third.Next(RDMA_CM_EVENT_CONNECT_REQUEST).id);
  AddQp(pair.server);
  ASSERT_EQ(rdma_migrate_id(pair.server.get(), pair.passive.get()), 0);
  pair.SendReply();
  pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(pair.passive.Next(RDMA_CM_EVENT_ESTABLISHED).id, pair.server.get());
  EXPECT_FALSE(third.has_event());
}

TEST_F(RdmaCm, TrafficClassAndAckTimeoutReachBothQueuePairs) {
  CmPair pair;
  pair.client = pair.active.NewId();
  ASSERT_EQ(SetOption(pair.client, RDMA_OPTION_ID_TOS, uint8_t{0x68}), 0);
  ASSERT_EQ(SetOption(pair.client, RDMA_OPTION_ID_ACK_TIMEOUT, uint8_t{12}), 0);
  pair.active.Resolve(pair.client, kHere, PortOf(pair.listener));
  pair.Establish();
  for (const ibv_qp_attr& qp : {Query(pair.client), Query(pair.server)}) {
    EXPECT_EQ(qp.ah_attr.grh.traffic_class, 0x68);
    EXPECT_EQ(qp.timeout, 12);
  }
}

// The device's delay is 8 on the same scale, and 0 means for ever.
TEST_F(RdmaCm, TheOtherEndsAckTimeoutAllowsForTheDevicesDelay) {
  for (const auto& [asked, passive] : {std::pair{0, 17}, {3, 8}, {7, 9}, {9, 10}, {31, 31}}) {
    CmPair pair;
    pair.client = pair.active.NewId();
    ASSERT_EQ(SetOption<uint8_t>(pair.client, RDMA_OPTION_ID_ACK_TIMEOUT, asked), 0);
    pair.active.Resolve(pair.client, kHere, PortOf(pair.listener));
    pair.Establish();
    EXPECT_EQ(Query(pair.client).timeout, asked);
    EXPECT_EQ(Query(pair.server).timeout, passive);
  }
}

TEST_F(RdmaCm, AnXrcInitiatorConnectsToATargetAndEachGetsItsHalfOfTheAttributes) {
  const CmChannel passive;
  const CmChannel active;
  const Id listener = XrcId(passive, IBV_QPT_XRC_RECV);
  ASSERT_EQ(rdma_listen(listener.get(), 0), 0);
  const Id initiator = XrcId(active, IBV_QPT_XRC_SEND);
  active.FindRoute(initiator, kHere, PortOf(listener));
  rdma_conn_param parameters{};
  parameters.initiator_depth = parameters.responder_resources = 2;
  parameters.qp_num = 100;
  ASSERT_EQ(rdma_connect(initiator.get(), &parameters), 0);
  const CmEvent request = passive.Next(RDMA_CM_EVENT_CONNECT_REQUEST);
  Id target(request.id);
  EXPECT_EQ(request.param.conn.initiator_depth, 0);
  parameters.qp_num = 200;
  ASSERT_EQ(rdma_accept(target.get(), &parameters), 0);
  const rdma_conn_param reply = active.Next(RDMA_CM_EVENT_CONNECT_RESPONSE).param.conn;
  EXPECT_EQ(std::tuple(reply.qp_num, reply.srq, reply.initiator_depth, reply.responder_resources),
            std::tuple(200, 1, 2, 0));

  constexpr int kAlways = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                          IBV_QP_RQ_PSN | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT;
  EXPECT_EQ(MaskToConnect(initiator),
            kAlways | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
  EXPECT_EQ(MaskToConnect(target), kAlways | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);

  ASSERT_EQ(rdma_establish(initiator.get()), 0);
  passive.Next(RDMA_CM_EVENT_ESTABLISHED);
  target.reset();
  EXPECT_EQ(TakeDatagrams(), "REQ REP RTU") << "a target's queue pair may outlive its ID";

  const Id reliable = active.IdTowards(kHere, PortOf(listener), RDMA_PS_IB);
  ASSERT_EQ(Connect(reliable), 0);
  EXPECT_EQ(active.Next(RDMA_CM_EVENT_REJECTED).status, kConsumerReject);
}

}  // namespace
}  // namespace fauxnic::test
