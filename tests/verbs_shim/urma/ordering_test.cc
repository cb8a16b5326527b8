// place_order, comp_order and fence. In each test the first request's packet is lost once.

#include "tests/verbs_shim/urma/rig.h"

namespace fauxnic::test::urma {
namespace {

class UrmaOrdering : public UrmaTest {
 protected:
  // The order in which two sends of 1 and 2 bytes take their receives.
  std::vector<uint32_t> Arrivals(urma_place_order_t first, urma_place_order_t second,
                                 const SideOptions& options = {}) {
    auto [client, server] = Pair(options);
    server.Receive(8, 0);
    server.Receive(8, 8);
    AddFault("drop:host=0,opcode=send,nth=1");
    client.Post({&client.Make(URMA_OPC_SEND, 1).Placed(first),
                 &client.Make(URMA_OPC_SEND, 2).Placed(second)});
    EXPECT_THAT(client.Next(2), ElementsAre(Done(1), Done(2)));
    return {server.Next().completion_len, server.Next().completion_len};
  }
};

TEST_F(UrmaOrdering, RelaxedAndUnorderedRequestsOvertake) {
  EXPECT_THAT(Arrivals(URMA_RELAX_ORDER, URMA_RELAX_ORDER), ElementsAre(2, 1));
  EXPECT_THAT(Arrivals(URMA_STRONG_ORDER, URMA_NO_ORDER), ElementsAre(2, 1));
}

TEST_F(UrmaOrdering, AStrongRequestWaitsForAllButUnorderedOnes) {
  EXPECT_THAT(Arrivals(URMA_RELAX_ORDER, URMA_STRONG_ORDER), ElementsAre(1, 2));
  EXPECT_THAT(Arrivals(URMA_STRONG_ORDER, URMA_STRONG_ORDER), ElementsAre(1, 2));
  EXPECT_THAT(Arrivals(URMA_NO_ORDER, URMA_STRONG_ORDER), ElementsAre(2, 1));
}

TEST_F(UrmaOrdering, RcKeepsOrderUnlessItsOrderTypeIsNo) {
  const auto under = [&](urma_order_type_t type) {
    return Arrivals(URMA_NO_ORDER, URMA_NO_ORDER, {.mode = URMA_TM_RC, .order_type = type});
  };
  EXPECT_THAT(under(URMA_DEF_ORDER), ElementsAre(1, 2));
  EXPECT_THAT(under(URMA_OT), ElementsAre(1, 2));
  EXPECT_THAT(under(URMA_NO), ElementsAre(2, 1));
}

TEST_F(UrmaOrdering, AStrongWritesRecordMeansThatTheRelaxedOnesHaveLanded) {
  constexpr uint32_t kChunk = 8192;
  auto [client, server] = Pair({.outorder_comp = true});
  client.Fill(Pattern(8 * kChunk));
  AddFault("drop:host=0,opcode=write,nth=1");
  std::vector<urma_jfs_wr_t*> chain;
  chain.reserve(8);
  for (uint32_t i = 0; i < 7; ++i)
    chain.push_back(
        &client.Make(URMA_OPC_WRITE, kChunk, i * kChunk).Placed(URMA_RELAX_ORDER).Silent());
  chain.push_back(&client.Make(URMA_OPC_WRITE, kChunk, 7 * kChunk).Placed(URMA_STRONG_ORDER));
  client.Post(chain);
  EXPECT_THAT(client.Next(), Done(8));
  EXPECT_THAT(server.memory, Holds(Pattern(8 * kChunk)));
}

TEST_F(UrmaOrdering, RecordsOvertakeOnlyWhereTheQueueAndTheRequestAllow) {
  auto [client, server] = Pair({.outorder_comp = true});
  AddFault("drop:host=0,opcode=write,nth=1");
  Request& in_order = client.Make(URMA_OPC_WRITE, 8);
  in_order.flag.bs.comp_order = 1;
  client.Post({&client.Make(URMA_OPC_WRITE, 8), &in_order, &client.Make(URMA_OPC_WRITE, 8)});
  EXPECT_THAT(client.Next(3), ElementsAre(Done(3), Done(2), Done(1)));
}

TEST_F(UrmaOrdering, ARecordThatOvertakesFreesNoSlotOfARequestInFlight) {
  auto [client, server] = Pair({.depth = 2, .outorder_comp = true});
  client.Post({&client.Make(URMA_OPC_SEND, 8), &client.Make(URMA_OPC_WRITE, 8)});
  EXPECT_THAT(client.Next(), Done(2));
  Request& third = client.Make(URMA_OPC_WRITE, 8);
  EXPECT_EQ(client.TryPost(third), URMA_ENOMEM);
  server.Receive(8);
  EXPECT_THAT(client.Next(), Done(1));
  client.Post({&third, &client.Make(URMA_OPC_WRITE, 8)});
}

TEST_F(UrmaOrdering, ARecordNeverOvertakesASilentRequestWhoseSlotItMustFree) {
  auto [client, server] = Pair({.depth = 2, .outorder_comp = true});
  client.Post({&client.Make(URMA_OPC_SEND, 8).Silent(), &client.Make(URMA_OPC_WRITE, 8)});
  AdvanceTime(2ms);
  EXPECT_FALSE(client.Poll());
  server.Receive(8);
  EXPECT_THAT(client.Next(), Done(2));
  client.Post({&client.Make(URMA_OPC_WRITE, 8), &client.Make(URMA_OPC_WRITE, 8)});
}

TEST_F(UrmaOrdering, AFencedRequestSendsWhatAnEarlierReadFetched) {
  for (const bool fenced : {true, false}) {
    auto [client, server] = Pair();
    server.Fill(Pattern(64));
    AddFault("drop:host=0,opcode=read,nth=1");
    Request& read = client.Make(URMA_OPC_READ, 64);
    Request& write = client.Make(URMA_OPC_WRITE, 64);
    write.remote.addr += 100;
    write.flag.bs.fence = fenced;
    client.Post({&read, &write});
    EXPECT_THAT(client.Next(2), ElementsAre(Done(1), Done(2)));
    EXPECT_THAT(server.memory, HoldsAt(100, fenced ? Pattern(64) : Bytes(64)));
  }
}

}  // namespace
}  // namespace fauxnic::test::urma
