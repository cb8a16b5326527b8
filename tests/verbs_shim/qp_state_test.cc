#include <functional>

#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

class Masks : public VerbsTest, public ::testing::WithParamInterface<ibv_qp_type> {};
INSTANTIATE_TEST_SUITE_P(All, Masks, ::testing::Values(IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD));

TEST_P(Masks, EachStepNeedsAllItsAttributesAndRefusesThoseOfOtherSteps) {
  Peer peer(0, {.type = GetParam()});
  peer.remote = peer.card();
  for (const auto& [state, foreign] :
       {std::pair(IBV_QPS_INIT, IBV_QP_SQ_PSN), std::pair(IBV_QPS_RTR, IBV_QP_PORT),
        std::pair(IBV_QPS_RTS, IBV_QP_DEST_QPN)}) {
    const ibv_qp_state before = peer.state();
    auto [attributes, mask] = peer.StepTo(state);
    for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1) {
      if ((mask & bit) == 0) continue;
      EXPECT_EQ(ibv_modify_qp(peer.qp.get(), &attributes, mask & ~bit), EINVAL) << bit;
    }
    EXPECT_EQ(ibv_modify_qp(peer.qp.get(), &attributes, mask | foreign), EINVAL);
    EXPECT_EQ(peer.state(), before);
    EXPECT_EQ(ibv_modify_qp(peer.qp.get(), &attributes, mask), 0);
    EXPECT_EQ(peer.state(), state);
  }
}

TEST_P(Masks, OnlyTheMovesOfTheStateDiagramAreAllowed) {
  // A row for each of reset, init, RTR, RTS, SQD, SQE and error, and a column likewise.
  const std::array<std::string, 7> allowed = {"xx.....", "xxx...x", "x..x..x", "x..xx.x",
                                              "x..xx.x", "",        "x.....x"};
  for (const ibv_qp_state from :
       {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_ERR}) {
    Peer peer(0, {.type = GetParam()});
    for (int to = IBV_QPS_RESET; to <= IBV_QPS_ERR; ++to) {
      ASSERT_EQ(peer.SetState(IBV_QPS_RESET), 0);
      peer.Connect(peer.card(), std::min(from, IBV_QPS_RTS));
      if (from > IBV_QPS_RTS) {
        ASSERT_EQ(peer.SetState(from), 0);
      }
      auto [attributes, mask] = peer.StepTo(static_cast<ibv_qp_state>(to));
      const int error = ibv_modify_qp(peer.qp.get(), &attributes, to > from ? mask : IBV_QP_STATE);
      EXPECT_EQ(error, allowed[from][to] == 'x' ? 0 : EINVAL) << from << " to " << to;
    }
  }
}

using QpAttributes = VerbsTest;

TEST_F(QpAttributes, AValueOutOfRangeIsRefused) {
  Peer peer(0);
  const auto refusal = [&](ibv_qp_state state, const std::function<void(ibv_qp_attr&)>& change,
                           int extra = 0) {
    peer.Connect(peer.card(), static_cast<ibv_qp_state>(state - 1));
    auto [attributes, mask] = peer.StepTo(state);
    change(attributes);
    return ibv_modify_qp(peer.qp.get(), &attributes, mask | extra);
  };
  EXPECT_EQ(refusal(IBV_QPS_INIT, [](auto& qp) { qp.port_num = 2; }), EINVAL);
  EXPECT_EQ(refusal(IBV_QPS_INIT, [](auto& qp) { qp.pkey_index = 1; }), EINVAL);
  EXPECT_EQ(refusal(IBV_QPS_RTR, [](auto& qp) { qp.path_mtu = ibv_mtu{}; }), EINVAL);
  EXPECT_EQ(refusal(IBV_QPS_RTR, [](auto& qp) { qp.ah_attr.is_global = 0; }), EINVAL);
  EXPECT_EQ(refusal(IBV_QPS_RTR, [](auto& qp) { qp.dest_qp_num = 1 << 24; }), EINVAL);
  EXPECT_EQ(refusal(IBV_QPS_RTR, [](auto& qp) { qp.max_dest_rd_atomic = 17; }), EINVAL);
  EXPECT_EQ(refusal(IBV_QPS_RTR, [](auto& qp) { qp.min_rnr_timer = 32; }), EINVAL);
  EXPECT_EQ(refusal(IBV_QPS_RTR, [](auto&) {}, IBV_QP_ALT_PATH), EOPNOTSUPP);
  EXPECT_EQ(refusal(IBV_QPS_RTS, [](auto& qp) { qp.max_rd_atomic = 17; }), EINVAL);
  EXPECT_EQ(refusal(IBV_QPS_RTS, [](auto& qp) { qp.timeout = 32; }), EINVAL);
  EXPECT_EQ(refusal(IBV_QPS_RTS, [](auto& qp) { qp.retry_cnt = 8; }), EINVAL);
  EXPECT_EQ(refusal(IBV_QPS_RTS, [](auto& qp) { qp.rnr_retry = 8; }), EINVAL);
  EXPECT_EQ(refusal(
                IBV_QPS_RTS, [](auto& qp) { qp.cur_qp_state = IBV_QPS_INIT; }, IBV_QP_CUR_STATE),
            EINVAL);
  EXPECT_EQ(
      refusal(IBV_QPS_RTS, [](auto& qp) { qp.cur_qp_state = IBV_QPS_RTR; }, IBV_QP_CUR_STATE), 0);
}

TEST_F(QpAttributes, TheRoomOfTheSegmentsIsGrantedForInlineData) {
  RestartWith({"nic.max_inline_data=100"});
  for (const auto& [segments, asked, granted] :
       {std::tuple(1U, 0U, 16U), std::tuple(2U, 33U, 33U), std::tuple(7U, 0U, 100U)}) {
    Peer peer(0, {.capacities = {4, 4, segments, 1, asked}});
    ibv_qp_init_attr_ex recipe = peer.QpRecipe();
    peer.qp = Own(ibv_create_qp_ex(peer.context.get(), &recipe));
    peer.Connect(peer.card());
    EXPECT_EQ(recipe.cap.max_inline_data, granted);
    EXPECT_EQ(peer.Query().cap.max_inline_data, granted);

    ibv_send_wr request = peer.Request(IBV_WR_RDMA_WRITE);
    request.send_flags |= IBV_SEND_INLINE;
    EXPECT_EQ(peer.Post(request, {peer.At(200, granted + 1)}), EINVAL);
    ASSERT_EQ(peer.Post(request, {peer.At(200, granted)}), 0);
    EXPECT_THAT(peer.NextSend(), HasStatus(IBV_WC_SUCCESS));
    EXPECT_EQ(peer.Bytes(0, granted), peer.Bytes(200, granted));
  }
}

using States = PairTest;

TEST_F(States, AQueryGivesWhatWasSetAndThePsnsAsTheyAreNow) {
  ASSERT_EQ(client.Post(IBV_WR_RDMA_WRITE, 5000), 0);
  client.NextSend();
  const ibv_qp_attr now = client.Query();
  const ibv_qp_attr set = client.StepTo(IBV_QPS_RTS).first;
  EXPECT_EQ(std::tuple(now.dest_qp_num, now.path_mtu, now.timeout, now.qp_access_flags),
            std::tuple(set.dest_qp_num, set.path_mtu, set.timeout, set.qp_access_flags));
  EXPECT_EQ(now.cap.max_inline_data, client.options.capacities.max_inline_data);
  EXPECT_EQ(now.sq_psn, (set.sq_psn + 5) & 0xffffff);
  EXPECT_EQ(server.Query().rq_psn, now.sq_psn);
}

using Posting = VerbsTest;

TEST_F(Posting, ReceivesAreAllowedFromInitAndSendsFromReadyToSend) {
  Peer peer(0);
  for (const ibv_qp_state state : {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    peer.Connect(peer.card(), state);
    EXPECT_EQ(peer.PostReceive({}), state == IBV_QPS_RESET ? EINVAL : 0);
    EXPECT_EQ(peer.Post(IBV_WR_SEND, 0), state == IBV_QPS_RTS ? 0 : EINVAL);
  }
}

TEST_F(Posting, TheFirstPacketInReadyToReceiveRaisesOneEvent) {
  Peer client(0);
  Peer server(1);
  client.Connect(server.card());
  server.Connect(client.card(), IBV_QPS_RTR);
  for (int i = 0; i < 2; ++i) ASSERT_EQ(client.Post(IBV_WR_RDMA_WRITE, 8, i), 0);
  EXPECT_THAT(Collect(client.send_cq, 2), ElementsAre(Completed(0), Completed(1)));
  EXPECT_THAT(server.NextEvent(), IsEvent(IBV_EVENT_COMM_EST));
  EXPECT_FALSE(server.NextEvent(0ms));
}

TEST_F(States, TheErrorStateFlushesWhatWasPostedBeforeAndAfter) {
  for (int i = 0; i < 2; ++i) {
    ASSERT_EQ(client.PostReceive({}, i), 0);
    ibv_send_wr unsignalled = client.Request(IBV_WR_SEND, i);
    unsignalled.send_flags = 0;
    ASSERT_EQ(client.Post(unsignalled, {}), 0);
    ASSERT_EQ(client.SetState(IBV_QPS_ERR), 0);
  }
  const auto both_flushed =
      ElementsAre(Completed(0, IBV_WC_WR_FLUSH_ERR), Completed(1, IBV_WC_WR_FLUSH_ERR));
  EXPECT_THAT(Collect(client.send_cq, 2), both_flushed);
  EXPECT_THAT(Collect(client.receive_cq, 2), both_flushed);
  EXPECT_FALSE(client.NextEvent(0ms));
}

using Teardown = VerbsTest;

TEST_F(Teardown, ALastSmallMessageLeavesBeforeItsQueuePairGoes) {
  for (int round = 0; round < 20; ++round) {
    ConnectedPair pair;
    ASSERT_EQ(pair.server.PostReceive({pair.server.At(0, 8)}), 0);
    ASSERT_EQ(pair.client.Post(IBV_WR_SEND, 8), 0);
    pair.client.qp.reset();
    EXPECT_THAT(pair.server.NextReceive(), HasStatus(IBV_WC_SUCCESS));
  }
}

TEST_F(States, ResetDiscardsEverythingAndTheQueuePairServesAgainAtFullDepth) {
  ASSERT_EQ(client.Post(IBV_WR_RDMA_WRITE, 8), 0);
  while (client.Post(IBV_WR_SEND, 8) == 0 && client.PostReceive({}) == 0) {
  }
  for (Peer* peer : {&client, &server}) ASSERT_EQ(peer->SetState(IBV_QPS_RESET), 0);
  EXPECT_THAT(Peer::Drain(client.send_cq.get()), IsEmpty());
  client.Connect(server.card());
  server.Connect(client.card());

  for (uint64_t id = 0; id < 64; ++id) {
    ASSERT_EQ(client.PostReceive({client.At(0, 8)}, 100 + id), 0);
    ASSERT_EQ(client.Post(IBV_WR_RDMA_WRITE, 8, id), 0);
  }
  ASSERT_EQ(server.Post(IBV_WR_SEND, 8), 0);
  EXPECT_THAT(client.NextSend(), Completed(0));
  EXPECT_THAT(client.NextReceive(), Completed(100));
}

int DrainAndNotify(const Peer& peer) {
  ibv_qp_attr drain{};
  drain.qp_state = IBV_QPS_SQD;
  drain.en_sqd_async_notify = 1;
  return ibv_modify_qp(peer.qp.get(), &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY);
}

TEST_F(States, DrainingFinishesWhatHasBegunAndHoldsBackTheRest) {
  ASSERT_EQ(client.Post(IBV_WR_SEND, 8, 1), 0);
  while (client.Query().sq_psn == client.StepTo(IBV_QPS_RTS).first.sq_psn) {
  }
  ASSERT_EQ(DrainAndNotify(client), 0);
  ASSERT_EQ(client.Post(IBV_WR_RDMA_WRITE, 8, 2), 0);
  EXPECT_EQ(client.Query().sq_draining, 1);
  EXPECT_EQ(client.SetState(IBV_QPS_SQD), EINVAL);
  EXPECT_EQ(client.SetState(IBV_QPS_RTS), EINVAL);
  EXPECT_FALSE(client.NextEvent(0ms));

  ASSERT_EQ(server.PostReceive({server.At(0, 8)}), 0);
  EXPECT_THAT(client.NextEvent(), IsEvent(IBV_EVENT_SQ_DRAINED));
  EXPECT_THAT(Collect(client.send_cq, 1), ElementsAre(Completed(1)));
  ASSERT_EQ(client.SetState(IBV_QPS_RTS), 0);
  EXPECT_THAT(client.NextSend(), Completed(2));
}

using Draining = VerbsTest;

TEST_F(Draining, HoldsBackUnreliableRequestsToo) {
  for (const ibv_qp_type type : {IBV_QPT_UC, IBV_QPT_UD}) {
    const ConnectedPair pair({.type = type});
    const auto& [client, server] = pair;
    ASSERT_EQ(server.PostReceive({server.At(0, 100)}), 0);
    ASSERT_EQ(DrainAndNotify(client), 0);
    EXPECT_THAT(client.NextEvent(), IsEvent(IBV_EVENT_SQ_DRAINED));
    ASSERT_EQ(client.Post(IBV_WR_SEND, 8, 1), 0);
    EXPECT_EQ(client.Query().sq_draining, 0);
    EXPECT_EQ(client.SetState(IBV_QPS_SQD), 0);
    EXPECT_THAT(Peer::Drain(server.receive_cq.get()), IsEmpty());
    ASSERT_EQ(client.SetState(IBV_QPS_RTS), 0);
    EXPECT_THAT(client.NextSend(), Completed(1));
    EXPECT_THAT(server.NextReceive(), HasStatus(IBV_WC_SUCCESS));
  }
}

// At this rate the message would take minutes.
TEST_F(Draining, AMessageThatNeverEndsLeavesOnlyTheErrorStateAndReset) {
  for (const ibv_qp_state escape : {IBV_QPS_ERR, IBV_QPS_RESET}) {
    const ConnectedPair pair({.type = IBV_QPT_UC});
    const Peer& client = pair.client;
    ibv_qp_rate_limit_attr limit{};
    limit.rate_limit = 1;
    ASSERT_EQ(ibv_modify_qp_rate_limit(client.qp.get(), &limit), 0);
    ASSERT_EQ(client.Post(IBV_WR_RDMA_WRITE, 1 << 16), 0);
    while (client.Query().sq_psn == client.StepTo(IBV_QPS_RTS).first.sq_psn) {
    }
    ASSERT_EQ(DrainAndNotify(client), 0);
    EXPECT_EQ(client.Query().sq_draining, 1);
    EXPECT_EQ(client.SetState(IBV_QPS_RTS), EINVAL);
    EXPECT_EQ(client.SetState(escape), 0);
    EXPECT_FALSE(client.NextEvent(0ms));
  }
}

using SendQueueError = VerbsTest;

TEST_F(SendQueueError, StopsOnlySendingAndCanBeRecoveredFrom) {
  for (const ibv_qp_type type : {IBV_QPT_UC, IBV_QPT_UD}) {
    ConnectedPair pair({.type = type});
    auto& [client, server] = pair;
    ASSERT_EQ(client.PostReceive({client.At(0, 100)}), 0);
    ASSERT_EQ(server.PostReceive({server.At(0, 100)}), 0);
    ASSERT_EQ(client.Post(client.Request(IBV_WR_SEND, 1), {{client.At(0, 0).addr, 8, 0}}), 0);
    ASSERT_EQ(client.Post(IBV_WR_SEND, 8, 2), 0);
    EXPECT_THAT(Collect(client.send_cq, 2),
                ElementsAre(Completed(1, IBV_WC_LOC_PROT_ERR), Completed(2, IBV_WC_WR_FLUSH_ERR)));
    EXPECT_EQ(client.state(), IBV_QPS_SQE);

    ASSERT_EQ(server.Post(IBV_WR_SEND, 8), 0);
    EXPECT_THAT(client.NextReceive(), HasStatus(IBV_WC_SUCCESS));
    ASSERT_EQ(client.SetState(IBV_QPS_RTS), 0);
    ASSERT_EQ(client.Post(IBV_WR_SEND, 8), 0);
    EXPECT_THAT(server.NextReceive(), HasStatus(IBV_WC_SUCCESS));
  }
}

}  // namespace
}  // namespace fauxnic::test
