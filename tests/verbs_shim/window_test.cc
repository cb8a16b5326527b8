// Memory windows, and invalidating them.

#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

constexpr unsigned kReadWrite = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

// The server's region gives no remote access of its own.
struct Windowed : ConnectedPair {
  explicit Windowed(ibv_mw_type type, const PeerOptions& options = {})
      : ConnectedPair(options), window(Own(ibv_alloc_mw(server.pd.get(), type))) {}

  Owned<ibv_mr> Register(int access) {
    return Own(ibv_reg_mr(server.pd.get(), server.buffer.data(), server.buffer.size(), access));
  }

  ibv_mw_bind_info Part(size_t offset, size_t length, unsigned access = kReadWrite) const {
    return {region.get(), server.At(offset, 0).addr, length, access};
  }

  ibv_wc Bind(const ibv_mw_bind_info& part, const Peer* binder = nullptr) {
    if (binder == nullptr) binder = &server;
    PostBind(part, binder);
    return binder->NextSend();
  }

  void PostBind(const ibv_mw_bind_info& part, const Peer* binder) {
    if (window->type == IBV_MW_TYPE_1) {
      ibv_mw_bind request = {.wr_id = 0, .send_flags = IBV_SEND_SIGNALED, .bind_info = part};
      Require(ibv_bind_mw(binder->qp.get(), window.get(), &request) == 0, "ibv_bind_mw");
    } else {
      ibv_send_wr request = binder->Request(IBV_WR_BIND_MW);
      request.bind_mw = {window.get(), ibv_inc_rkey(window->rkey), part};
      Require(binder->Post(request, {}) == 0, "posting a bind");
      window->rkey = request.bind_mw.rkey;
    }
    client.remote.key = window->rkey;
    client.remote.address = part.addr;
  }

  static ibv_wc Invalidate(const Peer& peer, ibv_wr_opcode opcode, uint32_t key) {
    ibv_send_wr request = peer.Request(opcode);
    request.invalidate_rkey = key;
    Require(peer.Post(request, {peer.At(0, 3000)}) == 0, "posting an invalidation");
    return peer.NextSend();
  }

  ibv_wc_status Try(ibv_wr_opcode opcode, uint32_t length) const {
    Require(client.Post(opcode, length) == 0, "posting");
    return client.NextSend().status;
  }

  Owned<ibv_mr> region = Register(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
  Owned<ibv_mw> window;
};

class Windows : public VerbsTest,
                public ::testing::WithParamInterface<ibv_mw_type>,
                public Windowed {
 protected:
  Windows() : Windowed(GetParam()) {}
};
INSTANTIATE_TEST_SUITE_P(Type, Windows, ::testing::Values(IBV_MW_TYPE_1, IBV_MW_TYPE_2));

TEST_P(Windows, OpenExactlyTheirRange) {
  const ibv_wc bound = Bind(Part(100, 5000));
  EXPECT_THAT(bound, HasStatus(IBV_WC_SUCCESS));
  EXPECT_EQ(bound.opcode, IBV_WC_BIND_MW);
  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 5000), IBV_WC_SUCCESS);
  EXPECT_EQ(server.Bytes(100, 5000), client.Bytes(0, 5000));
  EXPECT_EQ(Try(IBV_WR_RDMA_READ, 5001), IBV_WC_REM_ACCESS_ERR);
}

TEST_P(Windows, GiveOnlyTheirOwnRights) {
  Bind(Part(0, 64, IBV_ACCESS_REMOTE_READ));
  EXPECT_EQ(Try(IBV_WR_RDMA_READ, 64), IBV_WC_SUCCESS);
  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 64), IBV_WC_REM_ACCESS_ERR);
}

TEST_P(Windows, AreNoLocalKeys) {
  Bind(Part(0, 64));
  ibv_sge segment = server.At(0, 8);
  segment.lkey = window->rkey;
  ASSERT_EQ(server.Post(server.Request(IBV_WR_RDMA_WRITE), {segment}), 0);
  EXPECT_THAT(server.NextSend(), HasStatus(IBV_WC_LOC_PROT_ERR));
}

TEST_P(Windows, KeepTheirRegionAndDomainBusyAndCloseWhenFreed) {
  Bind(Part(0, 64));
  EXPECT_EQ(ibv_dereg_mr(region.get()), EBUSY);
  EXPECT_EQ(ibv_rereg_mr(region.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, 0),
            IBV_REREG_MR_ERR_CMD);
  EXPECT_EQ(errno, EBUSY);
  window.reset();
  EXPECT_EQ(ibv_dereg_mr(region.release()), 0);
  EXPECT_EQ(Try(IBV_WR_RDMA_READ, 8), IBV_WC_REM_ACCESS_ERR);

  const Owned<ibv_pd> other = Own(ibv_alloc_pd(server.context.get()));
  const Owned<ibv_mw> unbound = Own(ibv_alloc_mw(other.get(), GetParam()));
  EXPECT_EQ(ibv_dealloc_pd(other.get()), EBUSY);
}

TEST_P(Windows, AQueuedBindOfAFreedWindowFailsAndSparesItsSuccessor) {
  ASSERT_EQ(server.SetState(IBV_QPS_SQD), 0);
  PostBind(Part(0, 64), &server);
  do {
    window.reset();
    window = Own(ibv_alloc_mw(server.pd.get(), GetParam()));
  } while (window->rkey >> 8 != client.remote.key >> 8);
  ASSERT_EQ(server.SetState(IBV_QPS_RTS), 0);
  EXPECT_THAT(server.NextSend(), HasStatus(IBV_WC_MW_BIND_ERR));
  EXPECT_EQ(ibv_dereg_mr(region.release()), 0);
}

TEST_P(Windows, ABindThatTheRegionDoesNotAllowFailsTheQueuePair) {
  const auto outcome = [](int region_access, size_t length) {
    Windowed pair(GetParam());
    pair.region = pair.Register(region_access);
    const ibv_wc_status status = pair.Bind(pair.Part(1, length)).status;
    EXPECT_EQ(pair.server.state(), status == IBV_WC_SUCCESS ? IBV_QPS_RTS : IBV_QPS_ERR);
    return status;
  };
  constexpr int kBoth = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
  EXPECT_EQ(outcome(kBoth, server.buffer.size() - 1), IBV_WC_SUCCESS);
  EXPECT_EQ(outcome(kBoth, server.buffer.size()), IBV_WC_MW_BIND_ERR);
  EXPECT_EQ(outcome(IBV_ACCESS_LOCAL_WRITE, 8), IBV_WC_MW_BIND_ERR);
  EXPECT_EQ(outcome(IBV_ACCESS_MW_BIND, 8), IBV_WC_MW_BIND_ERR);
}

TEST_P(Windows, OnlyType1ServesAnotherQueuePairOfItsDomain) {
  Owned<ibv_qp> other = server.NewQp();
  server.qp.swap(other);
  server.Connect(server.card());
  Bind(Part(0, 64));
  server.qp.swap(other);
  EXPECT_EQ(Try(IBV_WR_RDMA_READ, 8),
            GetParam() == IBV_MW_TYPE_1 ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
}

TEST_P(Windows, CanBeBoundOnUcBehindASend) {
  Windowed pair(GetParam(), {.type = IBV_QPT_UC});
  ibv_send_wr silent = pair.server.Request(IBV_WR_RDMA_WRITE);
  silent.send_flags = 0;
  silent.wr.rdma.remote_addr += 4096;
  ASSERT_EQ(pair.server.Post(silent, {pair.server.At(4096, 50'000)}), 0);
  EXPECT_THAT(pair.Bind(pair.Part(0, 64)), HasStatus(IBV_WC_SUCCESS));
  ASSERT_EQ(pair.server.PostReceive({}), 0);
  ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE_WITH_IMM, 64), 0);
  EXPECT_THAT(pair.server.NextReceive(), HasStatus(IBV_WC_SUCCESS));
  EXPECT_EQ(pair.server.Bytes(0, 64), pair.client.Bytes(0, 64));
  EXPECT_EQ(pair.client.Post(IBV_WR_SEND_WITH_INV, 0), EINVAL);
}

using Window = VerbsTest;

TEST_F(Window, OfType1LosesItsOldKeyAtEachBind) {
  for (const size_t length : {0, 64}) {
    Windowed pair(IBV_MW_TYPE_1);
    pair.Bind(pair.Part(0, 64));
    const uint32_t old_key = pair.window->rkey;
    EXPECT_THAT(pair.Bind(pair.Part(0, length)), HasStatus(IBV_WC_SUCCESS));
    if (length > 0) pair.client.remote.key = old_key;
    EXPECT_EQ(pair.Try(IBV_WR_RDMA_READ, 8), IBV_WC_REM_ACCESS_ERR);
  }
}

TEST_F(Window, OfType2MayStartAtZeroAndIsBoundAgainOnlyAfterInvalidation) {
  Windowed pair(IBV_MW_TYPE_2);
  pair.Bind(pair.Part(0, 64));
  const ibv_wc invalidated = pair.Invalidate(pair.server, IBV_WR_LOCAL_INV, pair.window->rkey);
  EXPECT_THAT(invalidated, HasStatus(IBV_WC_SUCCESS));
  EXPECT_EQ(invalidated.opcode, IBV_WC_LOCAL_INV);

  EXPECT_THAT(pair.Bind(pair.Part(300, 64, kReadWrite | IBV_ACCESS_ZERO_BASED)),
              HasStatus(IBV_WC_SUCCESS));
  pair.client.remote.address = 4;
  EXPECT_EQ(pair.Try(IBV_WR_RDMA_READ, 60), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.client.Bytes(0, 60), pair.server.Bytes(304, 60));
  EXPECT_THAT(pair.Bind(pair.Part(0, 64)), HasStatus(IBV_WC_MW_BIND_ERR));
}

TEST_F(Window, ASendCanInvalidateItAndTheReceiverIsTold) {
  Windowed pair(IBV_MW_TYPE_2);
  pair.Bind(pair.Part(0, 64));
  ASSERT_EQ(pair.server.PostReceive({pair.server.At(0, 3000)}), 0);
  EXPECT_THAT(pair.Invalidate(pair.client, IBV_WR_SEND_WITH_INV, pair.window->rkey),
              HasStatus(IBV_WC_SUCCESS));
  const ibv_wc received = pair.server.NextReceive();
  EXPECT_EQ(received.wc_flags, IBV_WC_WITH_INV);
  EXPECT_EQ(received.invalidated_rkey, pair.window->rkey);
  EXPECT_EQ(pair.server.Bytes(0, 3000), pair.client.Bytes(0, 3000));
  EXPECT_EQ(pair.Try(IBV_WR_RDMA_READ, 8), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Window, NeitherType1NorARegionCanBeInvalidated) {
  Windowed local(IBV_MW_TYPE_1);
  local.Bind(local.Part(0, 64));
  EXPECT_THAT(local.Invalidate(local.server, IBV_WR_LOCAL_INV, local.window->rkey),
              HasStatus(IBV_WC_MW_BIND_ERR));

  const ConnectedPair remote;
  ASSERT_EQ(remote.server.PostReceive({remote.server.At(0, 3000)}), 0);
  EXPECT_THAT(Windowed::Invalidate(remote.client, IBV_WR_SEND_WITH_INV, remote.server.mr->rkey),
              HasStatus(IBV_WC_REM_INV_REQ_ERR));
  EXPECT_THAT(remote.server.NextReceive(), HasStatus(IBV_WC_REM_INV_REQ_ERR));
}

TEST_F(Window, MistakesThatShowAtOnceGiveEinval) {
  const Windowed pair(IBV_MW_TYPE_1);
  EXPECT_EQ(Refusal(ibv_alloc_mw(pair.server.pd.get(), static_cast<ibv_mw_type>(3))), EINVAL);
  ibv_send_wr request = pair.server.Request(IBV_WR_BIND_MW);
  request.bind_mw = {pair.window.get(), 0, pair.Part(0, 8)};
  EXPECT_EQ(pair.server.Post(request, {}), EINVAL);
  const ConnectedPair datagrams({.type = IBV_QPT_UD});
  EXPECT_EQ(datagrams.client.Post(IBV_WR_LOCAL_INV, 0), EINVAL);
}

}  // namespace
}  // namespace fauxnic::test
