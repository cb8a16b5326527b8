#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/epoll.h>

#include <future>

#include "tests/support/verbs_fixture.h"
#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic::test {
namespace {

class Completions : public PairTest {
 protected:
  // Returns once the server's completion is visible.
  void Deliver(uint64_t id, unsigned flags = 0) const {
    ibv_send_wr request = client.Request(IBV_WR_SEND);
    request.send_flags = flags;
    Require(server.PostReceive({server.At(0, 8)}, id) == 0 && client.Post(request, {}) == 0,
            "posting");
    RoundTrip();
  }

  void Arm(int solicited_only = 0) const {
    Require(ibv_req_notify_cq(server.receive_cq.get(), solicited_only) == 0, "arming");
  }

  // Takes and acknowledges the events that are there.
  int TakeEvents() const {
    int count = 0;
    for (; Readable(server.channel->fd, 0ms); ++count) ibv_ack_cq_events(TakeEvent(), 1);
    return count;
  }

  ibv_cq* TakeEvent() const {
    ibv_cq* cq = nullptr;
    void* cq_context = nullptr;
    Require(ibv_get_cq_event(server.channel.get(), &cq, &cq_context) == 0, "ibv_get_cq_event");
    EXPECT_EQ(cq_context, &server);
    return cq;
  }
};

TEST_F(Completions, AnArmingGivesOneEventAndOnlyForALaterCompletion) {
  Deliver(1);
  Arm();
  EXPECT_EQ(TakeEvents(), 0);
  Deliver(2);
  Deliver(3);
  EXPECT_EQ(TakeEvents(), 1);
}

TEST_F(Completions, ASolicitedOnlyArmingWaitsForASolicitedMessageOrAnError) {
  Arm(1);
  Deliver(1);
  EXPECT_EQ(TakeEvents(), 0);
  Deliver(2, IBV_SEND_SOLICITED);
  EXPECT_EQ(TakeEvents(), 1);

  Arm(1);
  ASSERT_EQ(server.PostReceive({}), 0);
  ASSERT_EQ(server.SetState(IBV_QPS_ERR), 0);
  EXPECT_EQ(TakeEvents(), 1);
}

TEST_F(Completions, ASolicitedOnlyArmingDoesNotNarrowAnEarlierOne) {
  Arm(0);
  Arm(1);
  Deliver(1);
  EXPECT_EQ(TakeEvents(), 1);
}

TEST_F(Completions, AChannelWorksWithEpollAndWithoutBlocking) {
  const int fd = server.channel->fd;
  const UniqueFd epoll(epoll_create1(0));
  epoll_event event = {.events = EPOLLIN | EPOLLET, .data = {}};
  ASSERT_EQ(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event), 0);
  ASSERT_EQ(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
  for (int round = 0; round < 3; ++round) {
    ibv_cq* cq = nullptr;
    void* cq_context = nullptr;
    EXPECT_EQ(ibv_get_cq_event(server.channel.get(), &cq, &cq_context), -1);
    EXPECT_EQ(errno, EAGAIN);
    EXPECT_EQ(epoll_wait(epoll.get(), &event, 1, 0), 0);
    Arm();
    Deliver(round);
    EXPECT_EQ(epoll_wait(epoll.get(), &event, 1, 10'000), 1);
    EXPECT_EQ(TakeEvents(), 1);
  }
}

TEST_F(Completions, NoEventIsLostWhenThousandsGoUnread) {
  constexpr int kEvents = 2000;
  for (int i = 0; i < kEvents; ++i) {
    Arm();
    Deliver(i);
    server.NextReceive();
  }
  for (int i = 0; i < kEvents; ++i) ibv_ack_cq_events(TakeEvent(), 1);
  EXPECT_FALSE(Readable(server.channel->fd, 20ms));
}

TEST_F(Completions, DestroyingAQueueWaitsUntilItsEventsAreAcknowledged) {
  Arm();
  Deliver(1);
  ibv_cq* const cq = TakeEvent();
  server.qp.reset();
  auto destroyed = std::async(std::launch::async, ibv_destroy_cq, server.receive_cq.release());
  EXPECT_EQ(destroyed.wait_for(100ms), std::future_status::timeout);
  ibv_ack_cq_events(cq, 1);
  EXPECT_EQ(destroyed.get(), 0);
}

TEST_F(Completions, DestroyingAQueueTakesBackItsUnreadEventsAndLeavesTheOthers) {
  Arm();
  Deliver(1);
  ASSERT_EQ(ibv_req_notify_cq(server.send_cq.get(), 0), 0);
  ASSERT_EQ(server.Post(IBV_WR_RDMA_WRITE, 8), 0);
  server.NextSend();
  server.qp.reset();
  EXPECT_EQ(ibv_destroy_cq(server.receive_cq.release()), 0);
  EXPECT_EQ(TakeEvent(), server.send_cq.get());
  ibv_ack_cq_events(server.send_cq.get(), 1);
  EXPECT_EQ(TakeEvents(), 0);
}

TEST_F(Completions, ResizingKeepsTheEntriesAndTheArming) {
  ibv_cq* const cq = server.receive_cq.get();
  for (int i = 0; i < 4; ++i) Deliver(i);
  server.NextReceive();
  Arm();
  EXPECT_EQ(ibv_resize_cq(cq, 2), EINVAL);
  EXPECT_EQ(ibv_resize_cq(cq, 3), 0);
  EXPECT_EQ(cq->cqe, 3);
  EXPECT_EQ(ibv_resize_cq(cq, 100'000), 0);
  Deliver(4);
  EXPECT_EQ(TakeEvents(), 1);
  EXPECT_THAT(Peer::Drain(cq), ElementsAre(Completed(1), Completed(2), Completed(3), Completed(4)));
}

TEST_F(Completions, OneEntryTooManyOverrunsTheQueueAndFailsItsQueuePair) {
  ibv_cq* const cq = client.send_cq.get();
  ASSERT_EQ(ibv_resize_cq(cq, 5), 0);
  for (int i = 0; i < 6; ++i) ASSERT_EQ(client.Post(IBV_WR_RDMA_WRITE, 8, i), 0);
  const auto overrun = client.NextEvent();
  ASSERT_THAT(overrun, IsEvent(IBV_EVENT_CQ_ERR));
  EXPECT_EQ(overrun->element.cq, cq);
  EXPECT_THAT(client.NextEvent(), IsEvent(IBV_EVENT_QP_FATAL));
  EXPECT_EQ(client.state(), IBV_QPS_ERR);
  std::array<ibv_wc, 8> held{};
  EXPECT_EQ(ibv_poll_cq(cq, held.size(), held.data()), 5);
  EXPECT_EQ(ibv_poll_cq(cq, held.size(), held.data()), -EOVERFLOW);
}

TEST_F(Completions, DestroyingAQueuePairRemovesOnlyItsOwnEntries) {
  Deliver(1);
  Owned<ibv_qp> first = std::exchange(server.qp, server.NewQp());
  server.Connect(client.card(), IBV_QPS_INIT);
  ASSERT_EQ(server.PostReceive({}, 2), 0);
  ASSERT_EQ(server.SetState(IBV_QPS_ERR), 0);
  std::swap(first, server.qp);
  Deliver(3);
  server.qp.reset();
  EXPECT_THAT(Peer::Drain(server.receive_cq.get()), ElementsAre(Completed(2, IBV_WC_WR_FLUSH_ERR)));
}

using ExtendedCompletions = VerbsTest;

TEST_F(ExtendedCompletions, ShowEveryStandardField) {
  Peer client(0, {.type = IBV_QPT_UD});
  Peer server(1, {.type = IBV_QPT_UD});
  ibv_cq_init_attr_ex recipe{};
  recipe.cqe = 8;
  recipe.wc_flags = IBV_WC_STANDARD_FLAGS;
  ibv_cq_ex* const cq = ibv_create_cq_ex(server.context.get(), &recipe);
  server.qp.reset();
  server.receive_cq = Own(ibv_cq_ex_to_cq(cq));
  server.qp = server.NewQp();
  client.Connect(server.card());
  server.Connect(client.card());

  ibv_poll_cq_attr how{};
  EXPECT_EQ(ibv_start_poll(cq, &how), ENOENT);
  ibv_send_wr request = client.Request(IBV_WR_SEND_WITH_IMM);
  request.imm_data = htonl(77);
  for (const uint64_t id : {1, 2}) ASSERT_EQ(server.PostReceive({server.At(0, 100)}, id), 0);
  ASSERT_EQ(client.Post(request, {client.At(0, 10)}), 0);
  while (ibv_start_poll(cq, &how) == ENOENT) {
  }
  EXPECT_EQ(std::tuple(cq->wr_id, cq->status), std::tuple(1, IBV_WC_SUCCESS));
  EXPECT_EQ(ibv_wc_read_opcode(cq), IBV_WC_RECV);
  EXPECT_EQ(ibv_wc_read_byte_len(cq), kGrhSize + 10);
  EXPECT_EQ(ntohl(ibv_wc_read_imm_data(cq)), 77);
  EXPECT_EQ(ibv_wc_read_wc_flags(cq), IBV_WC_GRH | IBV_WC_WITH_IMM);
  EXPECT_EQ(ibv_wc_read_qp_num(cq), server.qp->qp_num);
  EXPECT_EQ(ibv_wc_read_src_qp(cq), client.qp->qp_num);
  EXPECT_EQ(ibv_wc_read_sl(cq), 2);
  EXPECT_EQ(ibv_wc_read_vendor_err(cq) + ibv_wc_read_slid(cq) + ibv_wc_read_dlid_path_bits(cq), 0);
  EXPECT_EQ(ibv_next_poll(cq), ENOENT);
  ASSERT_EQ(ibv_req_notify_cq(server.receive_cq.get(), 0), 0);
  ASSERT_EQ(server.SetState(IBV_QPS_ERR), 0);
  EXPECT_EQ(ibv_next_poll(cq), 0);
  EXPECT_EQ(std::tuple(cq->wr_id, cq->status), std::tuple(2, IBV_WC_WR_FLUSH_ERR));
  ibv_end_poll(cq);
}

}  // namespace
}  // namespace fauxnic::test
