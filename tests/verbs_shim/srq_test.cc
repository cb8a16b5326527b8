#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

class Srq : public VerbsTest, public ConnectedPair {
 protected:
  Srq() : ConnectedPair({}, {.srq_depth = 5}) {
    for (uint64_t id = 0; id < 5; ++id) {
      Require(server.PostReceive({server.At(100 * id, 100)}, id) == 0, "posting");
    }
  }

  int SetLimit(uint32_t limit) const {
    ibv_srq_attr attributes = {.max_wr = 0, .max_sge = 0, .srq_limit = limit};
    return ibv_modify_srq(server.srq.get(), &attributes, IBV_SRQ_LIMIT);
  }

  ibv_srq_attr Query() const {
    ibv_srq_attr attributes{};
    Require(ibv_query_srq(server.srq.get(), &attributes) == 0, "ibv_query_srq");
    return attributes;
  }

  void Send() const {
    Require(client.Post(IBV_WR_SEND, 8) == 0, "posting");
    RoundTrip();
  }
};

TEST_F(Srq, ServesQueuePairsOfAnyDomainInOrderOfArrival) {
  Send();
  const auto domain = Own(ibv_alloc_pd(server.context.get()));
  const Owned<ibv_qp> first = std::exchange(server.qp, server.NewQp(domain.get()));
  Peer second_client(2);
  second_client.Connect(server.card());
  server.Connect(second_client.card());
  ASSERT_EQ(second_client.Post(IBV_WR_SEND, 50), 0);

  const std::vector<ibv_wc> received = Collect(server.receive_cq, 2);
  EXPECT_THAT(received, ElementsAre(Completed(0), Completed(1)));
  EXPECT_EQ(received[0].qp_num, first->qp_num);
  EXPECT_EQ(received[1].qp_num, server.qp->qp_num);
  EXPECT_EQ(server.Bytes(100, 50), second_client.Bytes(0, 50));
  server.qp.reset();
}

TEST_F(Srq, HoldsExactlyItsDepthAndCannotBeResizedOrBypassed) {
  EXPECT_EQ(Query().max_wr, 5);
  EXPECT_EQ(server.PostReceive({}), ENOMEM);
  ibv_srq_attr larger = {.max_wr = 10, .max_sge = 0, .srq_limit = 0};
  EXPECT_EQ(ibv_modify_srq(server.srq.get(), &larger, IBV_SRQ_MAX_WR), EOPNOTSUPP);
  ibv_recv_wr request{};
  ibv_recv_wr* bad = nullptr;
  EXPECT_EQ(ibv_post_recv(server.qp.get(), &request, &bad), EINVAL);
}

TEST_F(Srq, RaisesOneEventOnFallingBelowItsLimit) {
  EXPECT_EQ(SetLimit(6), EINVAL);
  ASSERT_EQ(SetLimit(4), 0);
  Send();
  EXPECT_FALSE(server.NextEvent(0ms));
  EXPECT_EQ(Query().srq_limit, 4);
  Send();
  const auto event = server.NextEvent(0ms);
  ASSERT_THAT(event, IsEvent(IBV_EVENT_SRQ_LIMIT_REACHED));
  EXPECT_EQ(event->element.srq, server.srq.get());
  EXPECT_EQ(Query().srq_limit, 0);
  Send();
  EXPECT_FALSE(server.NextEvent(0ms));
}

TEST_F(Srq, AQueuePairInErrorLeavesItsReceivesAndSaysThatItHasTakenItsLast) {
  ASSERT_EQ(server.SetState(IBV_QPS_ERR), 0);
  const auto event = server.NextEvent();
  ASSERT_THAT(event, IsEvent(IBV_EVENT_QP_LAST_WQE_REACHED));
  EXPECT_EQ(event->element.qp, server.qp.get());
  EXPECT_THAT(Peer::Drain(server.receive_cq.get()), IsEmpty());
}

TEST_F(Srq, ADestroyedQueuePairGivesBackItsSlotsAndItsUnreadEvents) {
  Send();
  ASSERT_EQ(server.SetState(IBV_QPS_ERR), 0);
  server.qp.reset();
  EXPECT_FALSE(server.NextEvent(0ms));
  EXPECT_EQ(server.PostReceive({}), 0);
  EXPECT_EQ(server.PostReceive({}), ENOMEM);
}

}  // namespace
}  // namespace fauxnic::test
