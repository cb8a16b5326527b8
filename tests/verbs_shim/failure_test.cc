// What each side of a connection sees when a request is wrong, and what a queue can hold.

#include <functional>
#include <optional>

#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

// A request, the receive that awaits it, and the regions that a mistake may make for them.
struct Attempt : ConnectedPair {
  ibv_mr& Register(const Peer& owner, int access, bool in_another_domain = false) {
    if (in_another_domain) domain = Own(ibv_alloc_pd(owner.context.get()));
    auto* const start = const_cast<uint8_t*>(owner.buffer.data());
    region =
        Own(ibv_reg_mr((domain ? domain : owner.pd).get(), start, owner.buffer.size(), access));
    return *region;
  }

  void SetRemoteKey(uint32_t key) {
    (request.opcode >= IBV_WR_ATOMIC_CMP_AND_SWP ? request.wr.atomic.rkey : request.wr.rdma.rkey) =
        key;
  }

  void ForbidRemoteAccess() {
    ibv_qp_attr none{};
    Require(ibv_modify_qp(server.qp.get(), &none, IBV_QP_ACCESS_FLAGS) == 0, "ibv_modify_qp");
  }

  ibv_send_wr request{};
  ibv_sge data = client.At(0, 3000);
  ibv_sge receive = server.At(0, 3000);
  Owned<ibv_pd> domain;
  Owned<ibv_mr> region;
};

struct Mistake {
  const char* name;
  ibv_wr_opcode opcode;
  void (*make)(Attempt&);
  ibv_wc_status at_client;
  // The server learns through its receive, through an event, or not at all.
  std::optional<ibv_wc_status> at_receive = std::nullopt;
  std::optional<ibv_event_type> event = std::nullopt;
};

constexpr auto kSend = IBV_WR_SEND;
constexpr auto kWrite = IBV_WR_RDMA_WRITE;
constexpr auto kRead = IBV_WR_RDMA_READ;
constexpr auto kAdd = IBV_WR_ATOMIC_FETCH_AND_ADD;

void WrongKey(Attempt& a) { a.SetRemoteKey(a.server.mr->rkey + 1); }
void Forbidden(Attempt& a) { a.ForbidRemoteAccess(); }
template <int Right>
void Lacking(Attempt& a) {
  a.SetRemoteKey(a.Register(a.server, kAllAccess & ~Right).rkey);
}

constexpr Mistake Local(const char* name, ibv_wr_opcode opcode, void (*make)(Attempt&),
                        ibv_wc_status status = IBV_WC_LOC_PROT_ERR) {
  return {name, opcode, make, status};
}
constexpr Mistake Denied(const char* name, ibv_wr_opcode opcode, void (*make)(Attempt&)) {
  return {name, opcode, make, IBV_WC_REM_ACCESS_ERR, IBV_WC_WR_FLUSH_ERR, IBV_EVENT_QP_ACCESS_ERR};
}
constexpr Mistake Invalid(const char* name, ibv_wr_opcode opcode, void (*make)(Attempt&)) {
  return {name, opcode, make, IBV_WC_REM_INV_REQ_ERR, IBV_WC_WR_FLUSH_ERR, IBV_EVENT_QP_REQ_ERR};
}
constexpr Mistake BadReceive(const char* name, void (*make)(Attempt&)) {
  return {name, kSend, make, IBV_WC_REM_OP_ERR, IBV_WC_LOC_PROT_ERR};
}

constexpr auto kMistakes = std::to_array<Mistake>({
    Local("WrongLocalKey", kSend, [](Attempt& a) { ++a.data.lkey; }),
    Local("LocalKeyOfAnotherDomain", kWrite,
          [](Attempt& a) { a.data.lkey = a.Register(a.client, 0, true).lkey; }),
    Local("LocalRangeOverruns", kWrite,
          [](Attempt& a) { a.data.addr += a.client.buffer.size() - 2999; }),
    Local("ReadIntoReadOnlyRegion", kRead,
          [](Attempt& a) { a.data.lkey = a.Register(a.client, 0).lkey; }),
    Local(
        "LongerThanTwoGigabytes", kSend, [](Attempt& a) { a.data.length = (1U << 31) + 1; },
        IBV_WC_LOC_LEN_ERR),
    Local(
        "AtomicOfWrongSize", kAdd, [](Attempt& a) { a.data.length = 4; }, IBV_WC_LOC_LEN_ERR),

    Denied("WriteWithWrongKey", kWrite, WrongKey),
    Denied("ReadWithWrongKey", kRead, WrongKey),
    Denied("AtomicWithWrongKey", kAdd, WrongKey),
    Denied("WriteWithoutTheRight", kWrite, Lacking<IBV_ACCESS_REMOTE_WRITE>),
    Denied("ReadWithoutTheRight", kRead, Lacking<IBV_ACCESS_REMOTE_READ>),
    Denied("AtomicWithoutTheRight", kAdd, Lacking<IBV_ACCESS_REMOTE_ATOMIC>),
    Denied("RemoteKeyOfAnotherDomain", kWrite,
           [](Attempt& a) { a.SetRemoteKey(a.Register(a.server, kAllAccess, true).rkey); }),
    Denied("RemoteRangeStartsTooEarly", kWrite,
           [](Attempt& a) { --a.request.wr.rdma.remote_addr; }),
    Denied("RemoteRangeOverruns", kRead,
           [](Attempt& a) { a.request.wr.rdma.remote_addr += a.server.buffer.size() - 2999; }),

    Invalid("WriteThatTheQpForbids", kWrite, Forbidden),
    Invalid("ReadThatTheQpForbids", kRead, Forbidden),
    Invalid("AtomicThatTheQpForbids", kAdd, Forbidden),
    Invalid("MisalignedAtomic", kAdd, [](Attempt& a) { a.request.wr.atomic.remote_addr += 4; }),

    BadReceive("ReceiveWithWrongKey", [](Attempt& a) { ++a.receive.lkey; }),
    BadReceive("ReceiveIntoReadOnlyRegion",
               [](Attempt& a) { a.receive.lkey = a.Register(a.server, 0).lkey; }),
    {"ReceiveTooShort", kSend, [](Attempt& a) { --a.receive.length; }, IBV_WC_REM_INV_REQ_ERR,
     IBV_WC_LOC_LEN_ERR},
    {"WriteWithImmediateAndWrongKey", IBV_WR_RDMA_WRITE_WITH_IMM,
     [](Attempt& a) {
       WrongKey(a);
       a.data.length = 8;
     },
     IBV_WC_REM_ACCESS_ERR, IBV_WC_LOC_ACCESS_ERR},
});

class Mistakes : public VerbsTest, public ::testing::WithParamInterface<Mistake> {};
INSTANTIATE_TEST_SUITE_P(Rc, Mistakes, ::testing::ValuesIn(kMistakes),
                         [](const auto& mistake) { return mistake.param.name; });

// A good request, the bad one unsignalled, and two more behind it, in one post.
TEST_P(Mistakes, FailTheRightRequestsAndFlushTheRestOnceAndInOrder) {
  const Mistake& mistake = GetParam();
  Attempt attempt;
  Peer& client = attempt.client;
  Peer& server = attempt.server;
  attempt.request = client.Request(mistake.opcode, 2);
  if (mistake.opcode == kAdd) attempt.data.length = 8;
  mistake.make(attempt);
  ASSERT_EQ(client.PostReceive({}, 9), 0);
  ASSERT_EQ(server.PostReceive({}, 1), 0);
  ASSERT_EQ(server.PostReceive({attempt.receive}, 2), 0);
  ASSERT_EQ(server.PostReceive({}, 3), 0);

  std::array requests = {client.Request(kSend, 1), attempt.request, client.Request(kSend, 3),
                         client.Request(kSend, 4)};
  requests[1].sg_list = &attempt.data;
  requests[1].num_sge = 1;
  requests[1].send_flags = requests[2].send_flags = 0;
  for (size_t i = 0; i < 3; ++i) requests[i].next = &requests[i + 1];
  ibv_send_wr* bad = nullptr;
  ASSERT_EQ(ibv_post_send(client.qp.get(), requests.data(), &bad), 0);

  EXPECT_THAT(Collect(client.send_cq, 4),
              ElementsAre(Completed(1), Completed(2, mistake.at_client),
                          Completed(3, IBV_WC_WR_FLUSH_ERR), Completed(4, IBV_WC_WR_FLUSH_ERR)));
  EXPECT_THAT(client.NextReceive(), Completed(9, IBV_WC_WR_FLUSH_ERR));
  EXPECT_EQ(client.state(), IBV_QPS_ERR);
  EXPECT_FALSE(client.NextEvent(0ms));

  if (mistake.at_receive) {
    EXPECT_THAT(Collect(server.receive_cq, 3),
                ElementsAre(Completed(1), Completed(2, *mistake.at_receive),
                            Completed(3, IBV_WC_WR_FLUSH_ERR)));
  } else {
    EXPECT_THAT(Collect(server.receive_cq, 1), ElementsAre(Completed(1)));
  }
  EXPECT_EQ(server.state(), mistake.at_receive ? IBV_QPS_ERR : IBV_QPS_RTS);
  const auto event = server.NextEvent(0ms);
  EXPECT_EQ(event ? std::optional(event->event_type) : std::nullopt, mistake.event);
  if (mistake.at_receive != IBV_WC_LOC_LEN_ERR) {
    EXPECT_EQ(server.buffer, Pattern(server.buffer.size(), 1));
  }
}

using Unanswered = VerbsTest;

TEST_F(Unanswered, ASendWithoutAReceiveFailsOnceRnrRetriesRunOut) {
  const ConnectedPair pair({.rnr_retry = 2});
  ASSERT_EQ(pair.client.Post(kSend, 8), 0);
  EXPECT_THAT(pair.client.NextSend(), HasStatus(IBV_WC_RNR_RETRY_EXC_ERR));
  EXPECT_EQ(pair.server.state(), IBV_QPS_RTS);
}

TEST_F(Unanswered, ADestroyedPeerCostsEightTimeoutsOfWallClockTime) {
  ConnectedPair pair;
  pair.server.qp.reset();
  const auto start = std::chrono::steady_clock::now();
  ASSERT_EQ(pair.client.Post(kWrite, 8), 0);
  EXPECT_THAT(pair.client.NextSend(), HasStatus(IBV_WC_RETRY_EXC_ERR));
  EXPECT_GE(std::chrono::steady_clock::now() - start, 8 * std::chrono::nanoseconds(4096 << 10));
}

using DatagramMistakes = VerbsTest;

TEST_F(DatagramMistakes, OneLongerThanTheMtuOrTheReceiveIsALengthError) {
  const ConnectedPair pair({.type = IBV_QPT_UD});
  ASSERT_EQ(pair.server.PostReceive({pair.server.At(0, kGrhSize + 7)}), 0);
  ASSERT_EQ(pair.client.Post(kSend, 8, 1), 0);
  ASSERT_EQ(pair.client.Post(kSend, 4097, 2), 0);
  EXPECT_THAT(Collect(pair.client.send_cq, 2),
              ElementsAre(Completed(1), Completed(2, IBV_WC_LOC_LEN_ERR)));
  EXPECT_THAT(pair.server.NextReceive(), HasStatus(IBV_WC_LOC_LEN_ERR));
}

TEST_F(DatagramMistakes, AnAddressHandleOfAnotherDomainIsAnOperationError) {
  ConnectedPair pair({.type = IBV_QPT_UD});
  const auto other = Own(ibv_alloc_pd(pair.client.context.get()));
  ibv_ah_attr address = pair.client.AddressOf(pair.client.remote);
  pair.client.ah = Own(ibv_create_ah(other.get(), &address));
  ASSERT_EQ(pair.client.Post(kSend, 8), 0);
  EXPECT_THAT(pair.client.NextSend(), HasStatus(IBV_WC_LOC_QP_OP_ERR));
  pair.client.ah.reset();
}

class Depth : public VerbsTest, public ConnectedPair {
 protected:
  Depth() : ConnectedPair({.capacities = {5, 3, 1, 1, 0}}) {}

  int PostWrite(bool signalled) const {
    ibv_send_wr request = client.Request(IBV_WR_RDMA_WRITE_WITH_IMM);
    if (!signalled) request.send_flags = 0;
    return client.Post(request, {});
  }

  // Returns once the server has had this many, and so the client's NIC has finished with them.
  void Serve(int writes) const {
    for (int i = 0; i < writes; ++i) {
      Require(server.PostReceive({}) == 0, "posting");
      server.NextReceive();
    }
    Require(server.Post(kRead, 0) == 0, "posting");
    server.NextSend();
  }
};

TEST_F(Depth, AQueueHoldsExactlyWhatWasGrantedAndAChainStopsThere) {
  const ibv_qp_cap granted = client.Query().cap;
  EXPECT_EQ(std::pair(granted.max_send_wr, granted.max_recv_wr), std::pair(5U, 3U));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(client.PostReceive({}), 0);
  EXPECT_EQ(client.PostReceive({}), ENOMEM);

  std::vector chain(7, client.Request(kWrite));
  for (size_t i = 0; i + 1 < chain.size(); ++i) chain[i].next = &chain[i + 1];
  ibv_send_wr* bad = nullptr;
  EXPECT_EQ(ibv_post_send(client.qp.get(), chain.data(), &bad), ENOMEM);
  EXPECT_EQ(bad, &chain[5]);
  EXPECT_THAT(Collect(client.send_cq, 5), ::testing::SizeIs(5));
}

TEST_F(Depth, AnUnsignalledSendKeepsItsSlotUntilALaterCompletionIsPolled) {
  for (const bool signalled : {false, false, true, false, false})
    ASSERT_EQ(PostWrite(signalled), 0);
  Serve(5);
  EXPECT_EQ(PostWrite(true), ENOMEM);
  client.NextSend();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(PostWrite(false), 0);
  Serve(3);
  EXPECT_EQ(PostWrite(true), ENOMEM);
}

TEST_F(Depth, AReceiveKeepsItsSlotUntilItsCompletionIsPolled) {
  for (int i = 0; i < 3; ++i) ASSERT_EQ(server.PostReceive({}), 0);
  ASSERT_EQ(client.Post(kSend, 0), 0);
  RoundTrip();
  EXPECT_EQ(server.PostReceive({}), ENOMEM);
  server.NextReceive();
  EXPECT_EQ(server.PostReceive({}), 0);
}

}  // namespace
}  // namespace fauxnic::test
