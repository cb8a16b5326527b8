#include <fcntl.h>
#include <sys/mman.h>

#include <csignal>
#include <optional>

#include "tests/support/child_process.h"
#include "tests/support/verbs_fixture.h"
#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic::test {
namespace {

ibv_xrcd* OpenXrcd(const Peer& peer, int fd, int flags = O_CREAT) {
  ibv_xrcd_init_attr attributes = {
      .comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, .fd = fd, .oflags = flags};
  return ibv_open_xrcd(peer.context.get(), &attributes);
}

// A context on host 1, with a shared receive queue in the file's domain.
struct Receiver : Peer {
  explicit Receiver(int file) : Peer(1), xrcd(Own(OpenXrcd(*this, file))) {
    ibv_srq_init_attr_ex recipe{};
    recipe.attr = {.max_wr = 4, .max_sge = 1, .srq_limit = 0};
    recipe.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD |
                       IBV_SRQ_INIT_ATTR_CQ;
    recipe.srq_type = IBV_SRQT_XRC;
    recipe.pd = pd.get();
    recipe.xrcd = xrcd.get();
    recipe.cq = receive_cq.get();
    srq = Own(ibv_create_srq_ex(context.get(), &recipe));
    Require(ibv_get_srq_num(srq.get(), &number) == 0, "ibv_get_srq_num");
  }
  ~Receiver() {
    qp.reset();
    srq.reset();
  }
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;

  void Accept(Peer& sender) {
    ibv_qp_init_attr_ex recipe{};
    recipe.qp_type = options.type = IBV_QPT_XRC_RECV;
    recipe.comp_mask = IBV_QP_INIT_ATTR_XRCD;
    recipe.xrcd = xrcd.get();
    qp = Own(ibv_create_qp_ex(context.get(), &recipe));
    Connect(sender.card(), IBV_QPS_RTR);
    sender.Connect(card());
  }

  ibv_qp* Open(uint32_t qp_number) const {
    ibv_qp_open_attr attributes = {
        .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
        .qp_num = qp_number,
        .xrcd = xrcd.get(),
        .qp_context = nullptr,
        .qp_type = IBV_QPT_XRC_RECV};
    return ibv_open_qp(context.get(), &attributes);
  }

  Owned<ibv_xrcd> xrcd;
  uint32_t number = 0;
};

class Xrc : public VerbsTest {
 protected:
  Xrc() { first->Accept(sender); }

  void Post(ibv_wr_opcode opcode, uint32_t length, uint32_t srq, const Card& memory = {}) {
    sender.remote.key = memory.key;
    sender.remote.address = memory.address;
    ibv_send_wr request = sender.Request(opcode);
    request.qp_type.xrc.remote_srqn = srq;
    Require(sender.Post(request, {sender.At(0, length)}) == 0, "posting");
  }

  ibv_wc_status Try(ibv_wr_opcode opcode, uint32_t length, uint32_t srq, const Card& memory = {}) {
    Post(opcode, length, srq, memory);
    return sender.NextSend().status;
  }

  UniqueFd file{memfd_create("domain", MFD_CLOEXEC)};
  Peer sender{0, {.type = IBV_QPT_XRC_SEND}};
  std::optional<Receiver> first{std::in_place, file.get()};
  Receiver second{file.get()};
};

TEST_F(Xrc, OneConnectionReachesEachQueueOfTheDomain) {
  for (const Receiver* receiver : {&*first, &second}) {
    ASSERT_EQ(receiver->PostReceive({receiver->At(0, 5000)}, receiver->number), 0);
    Post(IBV_WR_SEND, 5000, receiver->number);
  }
  for (const Receiver* receiver : {&*first, &second}) {
    const ibv_wc received = receiver->NextReceive();
    EXPECT_THAT(received, Completed(receiver->number));
    EXPECT_EQ(received.qp_num, first->qp->qp_num);
    EXPECT_EQ(receiver->Bytes(0, 5000), sender.Bytes(0, 5000));
  }
}

TEST_F(Xrc, KeysAreThoseOfTheNamedQueuesDomain) {
  second.Word(0) = 7;
  // The long read is still being answered when the request for the other queue comes.
  Post(IBV_WR_RDMA_READ, 60'000, second.number, second.card());
  Post(IBV_WR_RDMA_READ, 0, first->number, first->card());
  EXPECT_THAT(Collect(sender.send_cq, 2), ElementsAre(Completed(0), Completed(0)));
  EXPECT_EQ(sender.Bytes(0, 60'000), second.Bytes(0, 60'000));
  EXPECT_EQ(Try(IBV_WR_ATOMIC_FETCH_AND_ADD, 8, second.number, second.card()), IBV_WC_SUCCESS);
  EXPECT_EQ(second.Word(0), 8);
  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 8, first->number, second.card()), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Xrc, AQueueOfAnotherDomainFailsTheConnectionForEveryHandle) {
  const Owned<ibv_qp> opened = Own(second.Open(first->qp->qp_num));
  const Receiver stranger(-1);
  EXPECT_EQ(Try(IBV_WR_SEND, 8, stranger.number), IBV_WC_REM_INV_REQ_ERR);
  for (const Receiver* receiver : {&*first, &second}) {
    EXPECT_THAT(receiver->NextEvent(), IsEvent(IBV_EVENT_COMM_EST));
    EXPECT_THAT(receiver->NextEvent(), IsEvent(IBV_EVENT_QP_REQ_ERR));
  }
  EXPECT_EQ(Refusal(stranger.Open(first->qp->qp_num)), EINVAL);
}

TEST_F(Xrc, TheReceivingQueuePairLastsUntilItsLastHandleGoes) {
  const uint32_t number = first->qp->qp_num;
  second.qp = Own(second.Open(number));
  first.reset();
  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 8, second.number, second.card()), IBV_WC_SUCCESS);
  EXPECT_EQ(ibv_close_xrcd(second.xrcd.get()), EBUSY);
  second.qp.reset();
  EXPECT_EQ(Refusal(second.Open(number)), EINVAL);
}

TEST_F(Xrc, DestroyingAQueueRemovesItsCompletionsAndSparesTheConnection) {
  ASSERT_EQ(second.PostReceive({second.At(0, 8)}), 0);
  EXPECT_EQ(Try(IBV_WR_SEND, 8, second.number), IBV_WC_SUCCESS);
  second.srq.reset();
  EXPECT_THAT(Peer::Drain(second.receive_cq.get()), IsEmpty());
  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 8, first->number, first->card()), IBV_WC_SUCCESS);
}

TEST_F(Xrc, AProcessThatDiesInTheMiddleOfAMessageFailsOnlyTheConnection) {
  ChildProcess child([&](ChildProcess& parent) {
    const Receiver receiver(file.get());
    Require(receiver.PostReceive({receiver.At(0, 65'000)}) == 0, "posting");
    parent.Exchange(receiver.number);
    parent.Meet();
  });
  ibv_qp_rate_limit_attr crawl{};
  crawl.rate_limit = 100;
  ASSERT_EQ(ibv_modify_qp_rate_limit(sender.qp.get(), &crawl), 0);
  Post(IBV_WR_SEND, 65'000, child.Exchange(uint32_t{0}));
  EXPECT_THAT(first->NextEvent(), IsEvent(IBV_EVENT_COMM_EST));
  child.Signal(SIGKILL);
  EXPECT_THAT(first->NextEvent(), IsEvent(IBV_EVENT_QP_FATAL));
  EXPECT_EQ(first->state(), IBV_QPS_ERR);
}

TEST_F(Xrc, TheReceivingQueuePairShowsWhatItWasMadeWithAndUsesNoneOfIt) {
  Owned<ibv_cq> cq = Own(ibv_create_cq(second.context.get(), 1, nullptr, nullptr, 0));
  ibv_qp_init_attr_ex recipe{};
  recipe.qp_type = IBV_QPT_XRC_RECV;
  recipe.comp_mask = IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_PD;
  recipe.xrcd = second.xrcd.get();
  recipe.pd = second.pd.get();
  recipe.send_cq = recipe.recv_cq = cq.get();
  recipe.srq = second.srq.get();
  second.qp = Own(ibv_create_qp_ex(second.context.get(), &recipe));
  EXPECT_EQ(std::tuple(second.qp->pd, second.qp->send_cq, second.qp->recv_cq, second.qp->srq),
            std::tuple(recipe.pd, recipe.send_cq, recipe.recv_cq, recipe.srq));

  ASSERT_EQ(ibv_destroy_cq(cq.release()), 0);
  second.qp->send_cq = second.qp->recv_cq = reinterpret_cast<ibv_cq*>(8);
  EXPECT_EQ(second.SetState(IBV_QPS_RESET), 0);
  EXPECT_EQ(ibv_destroy_qp(second.qp.release()), 0);
}

TEST_F(Xrc, EachEndDoesOnlyItsOwnHalf) {
  EXPECT_EQ(first->Post(IBV_WR_SEND, 0), EINVAL);
  EXPECT_EQ(sender.PostReceive({}), EINVAL);
  ibv_qp_init_attr_ex recipe = second.QpRecipe();
  EXPECT_EQ(Refusal(ibv_create_qp_ex(second.context.get(), &recipe)), EINVAL);
  EXPECT_EQ(first->SetState(IBV_QPS_RESET), 0);
}

TEST_F(Xrc, OpeningADomainFollowsItsFlagsOnEachHost) {
  EXPECT_NE(Owned<ibv_xrcd>(OpenXrcd(second, file.get(), 0)), nullptr);
  EXPECT_EQ(Refusal(OpenXrcd(second, file.get(), O_CREAT | O_EXCL)), EINVAL);
  EXPECT_EQ(Refusal(OpenXrcd(sender, file.get(), 0)), EAGAIN);
  EXPECT_EQ(Refusal(OpenXrcd(sender, 12345)), EBADF);
}

}  // namespace
}  // namespace fauxnic::test
