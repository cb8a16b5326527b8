#include <arpa/inet.h>

#include <array>
#include <cstring>

#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

struct Flavour {
  const char* name;
  ibv_qp_type type;
  uint8_t gid_index;
};

// Every service, over IPv4 and IPv6.
class Sends : public VerbsTest,
              public ::testing::WithParamInterface<Flavour>,
              public ConnectedPair {
 protected:
  Sends() : ConnectedPair({.type = GetParam().type, .gid_index = GetParam().gid_index}) {}

  // Where a message starts in its receive buffer.
  const uint32_t lead = GetParam().type == IBV_QPT_UD ? kGrhSize : 0;
};
class Writes : public Sends {};

constexpr std::array<Flavour, 6> kFlavours = {{{"Rc", IBV_QPT_RC, 0},
                                               {"RcIpv6", IBV_QPT_RC, 2},
                                               {"Uc", IBV_QPT_UC, 1},
                                               {"UcIpv6", IBV_QPT_UC, 2},
                                               {"Ud", IBV_QPT_UD, 0},
                                               {"UdIpv6", IBV_QPT_UD, 2}}};
std::string NameOf(const ::testing::TestParamInfo<Flavour>& flavour) { return flavour.param.name; }
INSTANTIATE_TEST_SUITE_P(All, Sends, ::testing::ValuesIn(kFlavours), NameOf);
INSTANTIATE_TEST_SUITE_P(Connected, Writes,
                         ::testing::ValuesIn(kFlavours.begin(), kFlavours.begin() + 4), NameOf);

TEST_P(Sends, DeliverEverySizeAndTouchNothingBeyond) {
  for (const uint32_t size : {0, 1, 3, 1023, 1024, 1025, 4096}) {
    const std::vector<uint8_t> beyond = server.Bytes(lead + size, 16);
    client.buffer[0] ^= 0xff;
    ASSERT_EQ(server.PostReceive({server.At(0, 8192)}, size), 0);
    ASSERT_EQ(client.Post(IBV_WR_SEND, size, size + 1), 0);
    const ibv_wc sent = client.NextSend();
    const ibv_wc received = server.NextReceive();
    EXPECT_THAT(sent, Completed(size + 1));
    EXPECT_EQ(sent.opcode, IBV_WC_SEND);
    EXPECT_THAT(received, Completed(size));
    EXPECT_EQ(received.opcode, IBV_WC_RECV);
    EXPECT_EQ(received.qp_num, server.qp->qp_num);
    EXPECT_EQ(received.byte_len, lead + size);
    EXPECT_EQ(received.wc_flags & IBV_WC_WITH_IMM, 0);
    EXPECT_EQ(server.Bytes(lead, size), client.Bytes(0, size));
    EXPECT_EQ(server.Bytes(lead + size, 16), beyond);
  }
}

TEST_P(Sends, CarryAnImmediateAndInlineDataThatIsCopiedAtThePost) {
  std::vector<uint8_t> unregistered = Pattern(512, 9);
  const auto address = reinterpret_cast<uint64_t>(unregistered.data());
  ibv_send_wr request = client.Request(IBV_WR_SEND_WITH_IMM);
  request.send_flags |= IBV_SEND_INLINE;
  request.imm_data = htonl(0x11223344);
  ASSERT_EQ(server.PostReceive({server.At(0, 8192)}), 0);
  EXPECT_EQ(client.Post(request, {{address, 500, 0}, {address, 13, 0}}), EINVAL);
  ASSERT_EQ(client.Post(request, {{address, 500, 0}, {address + 500, 12, 0}}), 0);
  unregistered.assign(512, 0);
  const ibv_wc received = server.NextReceive();
  EXPECT_NE(received.wc_flags & IBV_WC_WITH_IMM, 0);
  EXPECT_EQ(ntohl(received.imm_data), 0x11223344);
  EXPECT_EQ(server.Bytes(lead, 512), Pattern(512, 9));
}

TEST_P(Sends, GatherAndScatterAsManySegmentsAsWereGranted) {
  std::vector<ibv_sge> from;
  std::vector<ibv_sge> to;
  std::vector<uint8_t> sent;
  for (uint32_t i = 0; i < 32; ++i) {
    from.push_back(client.At(1000 * i, 7 * i));
    to.push_back(server.At(2000 * (31 - i), 125));
    for (const uint8_t byte : client.Bytes(1000 * i, 7 * i)) sent.push_back(byte);
  }
  ASSERT_EQ(server.PostReceive(to), 0);
  ASSERT_EQ(client.Post(client.Request(IBV_WR_SEND), from), 0);
  EXPECT_EQ(server.NextReceive().byte_len, lead + sent.size());
  for (size_t i = 0; i < sent.size(); ++i) {
    ASSERT_EQ(server.buffer[(2000 * (31 - ((lead + i) / 125))) + ((lead + i) % 125)], sent[i]) << i;
  }
  from.push_back(client.At(0, 1));
  EXPECT_EQ(client.Post(client.Request(IBV_WR_SEND), from), EINVAL);
  EXPECT_EQ(client.PostReceive(from), EINVAL);
}

TEST_P(Writes, LandInMemoryAndTakeAReceiveOnlyForAnImmediate) {
  ASSERT_EQ(server.PostReceive({}, 7), 0);
  ASSERT_EQ(client.Post(IBV_WR_RDMA_WRITE, 40'000), 0);
  ibv_send_wr request = client.Request(IBV_WR_RDMA_WRITE_WITH_IMM);
  request.wr.rdma.remote_addr += 40'000;
  request.imm_data = htonl(5);
  ASSERT_EQ(client.Post(request, {client.At(40'000, 1000), client.At(41'000, 2000)}), 0);
  const ibv_wc received = server.NextReceive();
  EXPECT_THAT(received, Completed(7));
  EXPECT_EQ(received.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
  EXPECT_EQ(received.byte_len, 3000);
  EXPECT_EQ(ntohl(received.imm_data), 5);
  EXPECT_EQ(client.NextSend().opcode, IBV_WC_RDMA_WRITE);
  EXPECT_EQ(server.Bytes(0, 43'000), client.Bytes(0, 43'000));
}

using Datagrams = VerbsTest;

TEST_F(Datagrams, ComeWithARouteHeaderThatIsEnoughToReply) {
  for (const uint8_t gid_index : {0, 2}) {
    ConnectedPair pair({.type = IBV_QPT_UD, .gid_index = gid_index});
    auto& [client, server] = pair;
    ASSERT_EQ(server.PostReceive({server.At(0, 100)}), 0);
    ASSERT_EQ(client.PostReceive({client.At(1000, 100)}), 0);
    ASSERT_EQ(client.Post(IBV_WR_SEND, 8), 0);
    ibv_wc received = server.NextReceive();
    EXPECT_EQ(received.src_qp, client.qp->qp_num);
    EXPECT_NE(received.wc_flags & IBV_WC_GRH, 0);
    server.ah = Own(ibv_create_ah_from_wc(server.pd.get(), &received,
                                          reinterpret_cast<ibv_grh*>(server.buffer.data()), 1));
    ASSERT_EQ(server.Post(IBV_WR_SEND, 8), 0);
    EXPECT_THAT(client.NextReceive(), HasStatus(IBV_WC_SUCCESS));
  }
}

using Services = VerbsTest;

TEST_F(Services, RefuseOperationsThatTheyLack) {
  EXPECT_EQ(ConnectedPair({.type = IBV_QPT_UC}).client.Post(IBV_WR_RDMA_READ, 8), EINVAL);
  EXPECT_EQ(ConnectedPair({.type = IBV_QPT_UC}).client.Post(IBV_WR_ATOMIC_FETCH_AND_ADD, 8),
            EINVAL);
  EXPECT_EQ(ConnectedPair({.type = IBV_QPT_UD}).client.Post(IBV_WR_RDMA_WRITE, 8), EINVAL);
}

using Fetches = PairTest;

TEST_F(Fetches, AReadScattersAndAFencedSendForwardsWhatItBrought) {
  const std::vector<ibv_sge> segments = {client.At(30'000, 20'001), client.At(5, 9999)};
  ASSERT_EQ(server.PostReceive({server.At(30'000, 30'000)}), 0);
  ASSERT_EQ(client.Post(client.Request(IBV_WR_RDMA_READ), segments), 0);
  ibv_send_wr forward = client.Request(IBV_WR_SEND);
  forward.send_flags |= IBV_SEND_FENCE;
  ASSERT_EQ(client.Post(forward, segments), 0);
  const ibv_wc read = client.NextSend();
  EXPECT_EQ(read.opcode, IBV_WC_RDMA_READ);
  EXPECT_EQ(read.byte_len, 30'000);
  EXPECT_THAT(server.NextReceive(), HasStatus(IBV_WC_SUCCESS));
  EXPECT_EQ(server.Bytes(30'000, 30'000), server.Bytes(0, 30'000));
}

TEST_F(Fetches, AtomicsReturnTheOldValue) {
  server.Word(0) = 40;
  const auto atomic = [&](ibv_wr_opcode opcode, uint64_t compare_add, uint64_t swap) {
    ibv_send_wr request = client.Request(opcode);
    request.wr.atomic.compare_add = compare_add;
    request.wr.atomic.swap = swap;
    Require(client.Post(request, {client.At(0, 8)}) == 0, "posting");
    const ibv_wc_opcode completed = client.NextSend().opcode;
    return std::tuple(completed, client.Word(0), server.Word(0));
  };
  EXPECT_EQ(atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 0), std::tuple(IBV_WC_FETCH_ADD, 40, 42));
  EXPECT_EQ(atomic(IBV_WR_ATOMIC_CMP_AND_SWP, 41, 7), std::tuple(IBV_WC_COMP_SWAP, 42, 42));
  EXPECT_EQ(atomic(IBV_WR_ATOMIC_CMP_AND_SWP, 42, 7), std::tuple(IBV_WC_COMP_SWAP, 42, 7));
}

TEST_F(Fetches, AnEmptyReadOrWriteNeedsNoKey) {
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE}) {
    ibv_send_wr request = client.Request(opcode);
    request.wr.rdma = {};
    ASSERT_EQ(client.Post(request, {}), 0);
    EXPECT_THAT(client.NextSend(), HasStatus(IBV_WC_SUCCESS));
  }
}

// The ibv_wr_* calls.
class Builder : public VerbsTest {
 protected:
  void Connect(ibv_qp_type type, uint64_t operations) {
    client.options.type = server.options.type = type;
    server.qp = server.NewQp();
    EXPECT_EQ(ibv_qp_to_qp_ex(server.qp.get()), nullptr);
    ibv_qp_init_attr_ex recipe = client.QpRecipe();
    recipe.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    recipe.send_ops_flags = operations;
    recipe.sq_sig_all = 1;
    client.qp = Own(ibv_create_qp_ex(client.context.get(), &recipe));
    client.Connect(server.card());
    server.Connect(client.card());
    qp = ibv_qp_to_qp_ex(client.qp.get());
    Require(qp != nullptr, "ibv_qp_to_qp_ex");
  }

  void SetData(size_t offset, uint32_t length) const {
    ibv_wr_set_sge(qp, client.mr->lkey, client.At(offset, 0).addr, length);
    ++qp->wr_id;
  }

  Peer client{0};
  Peer server{1};
  ibv_qp_ex* qp = nullptr;
};

TEST_F(Builder, PostsEveryOperationInOneBatch) {
  Connect(IBV_QPT_RC, (IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD << 1) - 1);
  const auto [gid, number, key, address] = client.remote;
  server.Word(8000) = 5;
  for (const size_t offset : {0, 100, 0})
    ASSERT_EQ(server.PostReceive({server.At(offset, 100)}), 0);
  std::array<ibv_data_buf, 2> pieces = {{{&client.buffer[100], 60}, {&client.buffer[160], 40}}};
  const std::array list = {client.At(300, 50), client.At(350, 50)};

  ibv_wr_start(qp);
  ibv_wr_send(qp);
  SetData(0, 100);
  ibv_wr_send_imm(qp, htonl(1));
  ibv_wr_set_inline_data_list(qp, pieces.size(), pieces.data());
  ibv_wr_rdma_write(qp, key, address + 200);
  ibv_wr_set_inline_data(qp, &client.buffer[200], 100);
  ibv_wr_rdma_write_imm(qp, key, address + 300, htonl(2));
  ibv_wr_set_sge_list(qp, list.size(), list.data());
  ibv_wr_rdma_read(qp, key, address + 400);
  SetData(400, 100);
  ibv_wr_atomic_fetch_add(qp, key, address + 8000, 3);
  SetData(8000, 8);
  ibv_wr_atomic_cmp_swp(qp, key, address + 8000, 8, 99);
  SetData(8008, 8);
  ASSERT_EQ(ibv_wr_complete(qp), 0);

  EXPECT_THAT(Collect(client.send_cq, 7),
              ElementsAre(Completed(0), Completed(1), Completed(1), Completed(1), Completed(1),
                          Completed(2), Completed(3)));
  const std::vector<ibv_wc> received = Collect(server.receive_cq, 3);
  EXPECT_EQ(ntohl(received[1].imm_data), 1);
  EXPECT_EQ(ntohl(received[2].imm_data), 2);
  EXPECT_EQ(server.Bytes(0, 500), client.Bytes(0, 500));
  EXPECT_EQ(std::tuple(client.Word(8000), client.Word(8008), server.Word(8000)),
            std::tuple(5, 8, 99));
}

TEST_F(Builder, AnAbortedOrFaultyBatchPostsNothing) {
  Connect(IBV_QPT_RC, IBV_QP_EX_WITH_RDMA_WRITE);
  const auto build = [&](uint32_t count) {
    ibv_wr_start(qp);
    for (uint32_t i = 0; i < count; ++i) {
      ibv_wr_rdma_write(qp, client.remote.key, client.remote.address);
      SetData(0, 8);
    }
  };
  build(2);
  ibv_wr_abort(qp);
  build(client.options.capacities.max_send_wr + 1);
  EXPECT_EQ(ibv_wr_complete(qp), ENOMEM);
  qp->wr_id = 1000;
  build(1);
  EXPECT_EQ(ibv_wr_complete(qp), 0);
  EXPECT_THAT(Collect(client.send_cq, 1), ElementsAre(Completed(1000)));
}

TEST_F(Builder, AddressesDatagrams) {
  Connect(IBV_QPT_UD, IBV_QP_EX_WITH_SEND);
  ASSERT_EQ(server.PostReceive({server.At(0, 100)}), 0);
  ibv_wr_start(qp);
  ibv_wr_send(qp);
  ibv_wr_set_ud_addr(qp, client.ah.get(), client.remote.qp, kQueueKey);
  SetData(0, 60);
  ASSERT_EQ(ibv_wr_complete(qp), 0);
  EXPECT_EQ(server.NextReceive().byte_len, 100);
  EXPECT_EQ(server.Bytes(kGrhSize, 60), client.Bytes(0, 60));
}

}  // namespace
}  // namespace fauxnic::test
