// Requests that succeed, and those that a post refuses.

#include <array>
#include <cstring>
#include <functional>
#include <thread>

#include "tests/verbs_shim/urma/rig.h"

namespace fauxnic::test::urma {
namespace {

constexpr uint64_t kImmediate = 0x0123456789abcdef;

class UrmaReliable : public UrmaTest,
                     public ::testing::WithParamInterface<urma_transport_mode_t> {};
INSTANTIATE_TEST_SUITE_P(, UrmaReliable, ::testing::Values(URMA_TM_RM, URMA_TM_RC),
                         [](const auto& mode) { return mode.param == URMA_TM_RM ? "Rm" : "Rc"; });
using UrmaTransfer = UrmaPairTest;
using UrmaUnreliable = UrmaTest;

uint64_t WordOf(const Side& side) {
  uint64_t word = 0;
  std::memcpy(&word, side.memory.data(), sizeof(word));
  return word;
}

TEST_P(UrmaReliable, ASendFillsAReceiveAndBothRecordsSaySo) {
  auto [client, server] = Pair({.mode = GetParam()});
  client.Fill(Pattern(10'000));
  server.Receive(20'000, 100, 42);
  Request& send = client.Make(URMA_OPC_SEND_IMM, 10'000);
  send.send.imm_data = kImmediate;
  const urma_cr_t sent = client.Do(send);
  EXPECT_THAT(sent, Done(1));
  EXPECT_EQ(sent.flag.value, 0b10);
  EXPECT_EQ(sent.opcode, 0);
  EXPECT_EQ(sent.imm_data, 0U);
  EXPECT_EQ(sent.local_id, client.jetty->jetty_id.id);
  EXPECT_EQ(sent.user_data, reinterpret_cast<uintptr_t>(client.jetty.get()));

  const urma_cr_t received = server.Next();
  EXPECT_THAT(received, Done(42));
  EXPECT_EQ(received.flag.value, 0b11);
  EXPECT_EQ(received.opcode, URMA_CR_OPC_SEND_WITH_IMM);
  EXPECT_EQ(received.imm_data, kImmediate);
  EXPECT_EQ(received.completion_len, 10'000U);
  EXPECT_EQ(received.local_id, server.jetty->jetty_id.id);
  EXPECT_EQ(received.user_data, reinterpret_cast<uintptr_t>(server.jetty.get()));
  EXPECT_EQ(std::memcmp(&received.remote_id, &client.jetty->jetty_id, sizeof(urma_jetty_id_t)), 0);
  EXPECT_THAT(server.memory, HoldsAt(100, Pattern(10'000)));
}

TEST_P(UrmaReliable, WritesAndReadsArriveWholeThroughLossAndReordering) {
  auto [client, server] = Pair({.mode = GetParam()});
  for (const char* fault : {"drop", "duplicate", "reorder"})
    AddFault(std::string(fault) + ":probability=0.05");
  client.Fill(Pattern(kMemorySize, 1));
  EXPECT_THAT(client.Do(client.Make(URMA_OPC_WRITE, kMemorySize)), Done(1));
  EXPECT_THAT(server.memory, Holds(Pattern(kMemorySize, 1)));
  server.Fill(Pattern(kMemorySize, 2));
  EXPECT_THAT(client.Do(client.Make(URMA_OPC_READ, kMemorySize)), Done(2));
  EXPECT_THAT(client.memory, Holds(Pattern(kMemorySize, 2)));
  EXPECT_FALSE(server.Poll());
}

TEST_P(UrmaReliable, AWriteWithAnImmediateUsesAReceiveButNotItsBuffer) {
  auto [client, server] = Pair({.mode = GetParam()});
  client.Fill(Pattern(9000));
  server.Receive(100, 10'000, 7);
  Request& write = client.Make(URMA_OPC_WRITE_IMM, 9000);
  write.rw.notify_data = kImmediate;
  client.Post({&write});
  const urma_cr_t record = server.Next();
  EXPECT_THAT(record, Done(7));
  EXPECT_EQ(record.opcode, URMA_CR_OPC_WRITE_WITH_IMM);
  EXPECT_EQ(record.imm_data, kImmediate);
  EXPECT_THAT(server.memory, Holds(Pattern(9000)));
  EXPECT_THAT(server.memory, HoldsAt(10'000, Bytes(100)));
}

TEST_P(UrmaReliable, EachAtomicGivesTheOldValueAndLeavesTheNew) {
  auto [client, server] = Pair({.mode = GetParam()});
  struct Step {
    urma_opcode_t opcode;
    uint64_t operand;  // What a CAS compares with.
    uint64_t leaves;
  };
  constexpr uint64_t kSwapped = 0xf0f0'0000'0000'00f0;
  uint64_t before = 0;
  for (const auto& [opcode, operand, leaves] : std::vector<Step>{{URMA_OPC_FADD, 12, 12},
                                                                 {URMA_OPC_FSUB, 2, 10},
                                                                 {URMA_OPC_FOR, 6, 14},
                                                                 {URMA_OPC_FAND, 7, 6},
                                                                 {URMA_OPC_FXOR, 3, 5},
                                                                 {URMA_OPC_SWAP, 9, 9},
                                                                 {URMA_OPC_CAS, 8, 9},
                                                                 {URMA_OPC_CAS, 9, kSwapped}}) {
    Request& atomic = client.Make(opcode, 8);
    atomic.cas.cmp_data = operand;
    if (opcode == URMA_OPC_CAS) atomic.cas.swap_data = kSwapped;
    EXPECT_THAT(client.Do(atomic), Done(atomic.user_ctx));
    EXPECT_EQ(WordOf(client), std::exchange(before, leaves)) << opcode;
    EXPECT_EQ(WordOf(server), leaves) << opcode;
  }
}

TEST_F(UrmaTransfer, AnEmptySendCarriesItsImmediate) {
  server_.Receive(8);
  Request& empty = client_.Make(URMA_OPC_SEND_IMM, 0);
  empty.send.imm_data = kImmediate;
  client_.Post({&empty});
  const urma_cr_t record = server_.Next();
  EXPECT_EQ(record.completion_len, 0U);
  EXPECT_EQ(record.imm_data, kImmediate);
}

TEST_F(UrmaTransfer, SgesAreGatheredAndScattered) {
  client_.Fill(Pattern(300));
  std::array sources = {client_.At(0, 100), client_.At(100, 0), client_.At(100, 200)};
  std::array sinks = {server_.At(0, 250), server_.At(1000, 250)};
  urma_jfr_wr_t receive = {{sinks.data(), 2}, 0, nullptr};
  urma_jfr_wr_t* bad = nullptr;
  ASSERT_EQ(urma_post_jfr_wr(server_.jfr.get(), &receive, &bad), 0);
  Request& send = client_.Make(URMA_OPC_SEND, 0);
  send.send.src = {sources.data(), 3};
  client_.Post({&send});
  EXPECT_EQ(server_.Next().completion_len, 300U);
  const Bytes whole = Pattern(300);
  EXPECT_THAT(server_.memory, Holds(Bytes(whole.begin(), whole.begin() + 250)));
  EXPECT_THAT(server_.memory, HoldsAt(1000, Bytes(whole.begin() + 250, whole.end())));
}

TEST_F(UrmaTransfer, InlineDataIsCopiedByThePostAndNeedsNoSegment) {
  Bytes unregistered = Pattern(64);
  Request& write = client_.Make(URMA_OPC_WRITE, 64);
  write.local = {reinterpret_cast<uint64_t>(unregistered.data()), 64, nullptr, nullptr};
  write.flag.bs.inline_flag = 1;
  client_.Post({&write});
  std::ranges::fill(unregistered, 0);
  EXPECT_THAT(client_.Next(), Done(1));
  EXPECT_THAT(server_.memory, Holds(Pattern(64)));
}

TEST_F(UrmaTransfer, AUserTsegStandsForAnImport) {
  client_.Fill(Pattern(64));
  urma_user_tseg_t named = {server_.segment->seg.attr, server_.segment->seg.token_id, {kToken}};
  Request& write = client_.Make(URMA_OPC_WRITE, 64);
  write.remote.tseg = nullptr;
  write.remote.user_tseg = &named;
  EXPECT_THAT(client_.Do(write), Done(1));
  EXPECT_THAT(server_.memory, Holds(Pattern(64)));
}

TEST_F(UrmaTransfer, AnUnpinnedSegmentIsReachedToo) {
  urma_seg_cfg_t cfg = server_.SegmentConfig();
  cfg.flag.bs.non_pin = 1;
  server_.segment = Made(urma_register_seg(server_.context.get(), &cfg));
  client_.peer_segment = client_.Import(server_.segment->seg);
  client_.Fill(Pattern(9000));
  EXPECT_THAT(client_.Do(client_.Make(URMA_OPC_WRITE, 9000)), Done(1));
  EXPECT_THAT(server_.memory, Holds(Pattern(9000)));
}

TEST_F(UrmaTransfer, OneJfsReachesTheJfrsOfManyHostsAndItsOwn) {
  urma_jfs_cfg_t cfg = client_.JfsConfig();
  const auto jfs = Made(urma_create_jfs(client_.context.get(), &cfg));
  client_.Fill(Pattern(200));
  const urma_jfs_wr_flag_t signalled = client_.Make(URMA_OPC_SEND, 0).flag;
  for (const int number : {0, 1, 2}) {
    Side other(host(number), {});
    const auto target = client_.Import(other.jfr.get());
    const auto remote = client_.Import(other.segment->seg);
    const uint64_t here = client_.At(0, 0).addr;
    const uint64_t there = other.At(0, 0).addr;
    urma_target_seg_t* const local = client_.segment.get();
    ASSERT_EQ(urma_recv(other.jfr.get(), other.segment.get(), there, 100, 9), 0);
    ASSERT_EQ(urma_send(jfs.get(), target.get(), local, here, 100, signalled, 1), 0);
    ASSERT_EQ(urma_write(jfs.get(), target.get(), remote.get(), local, there + 100, here + 100, 100,
                         signalled, 2),
              0);
    EXPECT_THAT(client_.Next(2), ElementsAre(Done(1), Done(2)));
    ASSERT_EQ(urma_read(jfs.get(), target.get(), local, remote.get(), here + 1000 * (number + 1),
                        there, 200, signalled, 3),
              0);
    EXPECT_EQ(client_.Next().user_data, reinterpret_cast<uintptr_t>(jfs.get()));
    EXPECT_THAT(client_.memory, HoldsAt(1000 * (number + 1), Pattern(200)));

    const urma_cr_t record = other.Next();
    EXPECT_EQ(record.flag.value, 0b01);
    EXPECT_EQ(record.local_id, other.jfr->jfr_id.id);
    EXPECT_EQ(record.remote_id.id, jfs->jfs_id.id);
    EXPECT_EQ(record.user_data, reinterpret_cast<uintptr_t>(other.jfr.get()));
  }
}

TEST_F(UrmaTransfer, AJettyMayTakeItsReceivesRecordsToAJfcOfItsOwn) {
  urma_jfc_cfg_t completions{};
  completions.depth = 4;
  const auto jfc = Made(urma_create_jfc(server_.context.get(), &completions));
  urma_jetty_cfg_t cfg = server_.JettyConfig();
  cfg.shared.jfc = jfc.get();
  const auto jetty = Made(urma_create_jetty(server_.context.get(), &cfg));
  client_.peer = client_.Import(jetty.get());
  server_.Receive(8, 0, 5);
  client_.Do(client_.Make(URMA_OPC_SEND, 8));
  urma_cr_t record{};
  ASSERT_TRUE(RunUntil([&] { return urma_poll_jfc(jfc.get(), 1, &record) == 1; }));
  EXPECT_THAT(record, Done(5));
  EXPECT_EQ(record.local_id, jetty->jetty_id.id);
  EXPECT_FALSE(server_.Poll());
}

TEST_F(UrmaTransfer, ARecordFreesTheSlotsOfTheSilentRequestsBeforeIt) {
  for (int round = 0; round < 3; ++round) {
    for (uint32_t i = 1; i < client_.options.depth; ++i)
      client_.Post({&client_.Make(URMA_OPC_WRITE, 8).Silent()});
    Request& last = client_.Make(URMA_OPC_WRITE, 8);
    client_.Post({&last});
    AdvanceTime(1ms);
    EXPECT_EQ(client_.TryPost(last), URMA_ENOMEM);
    EXPECT_THAT(client_.Next(), Done(last.user_ctx));
    EXPECT_FALSE(client_.Poll());
  }
}

TEST_F(UrmaTransfer, AFullJfrRefusesTheRestOfAChain) {
  std::vector<urma_jfr_wr_t> chain(server_.options.depth + 1);
  for (size_t i = 1; i < chain.size(); ++i) chain[i - 1].next = &chain[i];
  urma_jfr_wr_t* bad = nullptr;
  EXPECT_EQ(urma_post_jfr_wr(server_.jfr.get(), chain.data(), &bad), URMA_ENOMEM);
  ASSERT_EQ(bad, &chain.back());
  client_.Post({&client_.Make(URMA_OPC_SEND, 0)});
  server_.Next();
  EXPECT_EQ(urma_post_jfr_wr(server_.jfr.get(), &chain.back(), &bad), 0);
}

TEST_F(UrmaTransfer, AChainIsPostedUpToItsFirstBadRequest) {
  const std::vector<std::function<void(Request&)>> mistakes = {
      [](Request& write) { write.opcode = URMA_OPC_WRITE_NOTIFY; },
      [](Request& write) { write.opcode = URMA_OPC_SEND_INVALIDATE; },
      [](Request& write) { write.flag.bs.place_order = 3; },
      [](Request& write) { write.flag.bs.inline_flag = 1; },
      [](Request& write) { write.tjetty = nullptr; },
      [](Request& write) { write.rw.src.num_sge = 4; },
      [](Request& write) { write.rw.dst.num_sge = 0; },
      [](Request& write) { write.local.tseg = write.remote.tseg; },
      [](Request& write) { write.remote.tseg = nullptr; }};
  client_.Fill(Pattern(65), 100);
  for (const auto& mistake : mistakes) {
    Request& good = client_.Make(URMA_OPC_WRITE, 8);
    Request& wrong = client_.Make(URMA_OPC_WRITE, 65, 100);
    mistake(wrong);
    good.next = &wrong;
    urma_jfs_wr_t* bad = nullptr;
    EXPECT_EQ(urma_post_jetty_send_wr(client_.jetty.get(), &good, &bad), URMA_EINVAL);
    EXPECT_EQ(bad, &wrong);
    EXPECT_THAT(client_.Next(), Done(good.user_ctx));
  }
  EXPECT_EQ(client_.TryPost(client_.Make(URMA_OPC_FADD, 4)), URMA_EINVAL);
  EXPECT_THAT(server_.memory, Holds(Bytes(200)));
}

TEST_F(UrmaTransfer, ThreadsShareAJettyAndItsJfc) {
  constexpr uint64_t kEach = 200;
  const auto add = [&](Request* atomic) {
    for (uint64_t i = 0; i < kEach; ++i) EXPECT_THAT(client_.Do(*atomic), Has(URMA_CR_SUCCESS));
  };
  std::array atomics = {&client_.Make(URMA_OPC_FADD, 8), &client_.Make(URMA_OPC_FADD, 8)};
  for (Request* atomic : atomics) atomic->faa.operand = 1;
  std::thread other(add, atomics[0]);
  add(atomics[1]);
  other.join();
  EXPECT_EQ(WordOf(server_), 2 * kEach);
}

TEST_F(UrmaUnreliable, ASendArrivesOrIsLostAndItsSenderCannotTell) {
  auto [client, server] = Pair({.mode = URMA_TM_UM});
  client.Fill(Pattern(100));
  EXPECT_THAT(client.Do(client.Make(URMA_OPC_SEND, 10)), Done(1));  // It finds no receive.
  AdvanceTime(5ms);
  server.Receive(100);
  AddFault("drop:host=0,nth=1");
  EXPECT_THAT(client.Do(client.Make(URMA_OPC_SEND, 20)), Done(2));
  EXPECT_THAT(client.Do(client.Make(URMA_OPC_SEND, 100)), Done(3));
  EXPECT_EQ(server.Next().completion_len, 100U);
  EXPECT_THAT(server.memory, Holds(Pattern(100)));
}

TEST_F(UrmaUnreliable, HasOnlySendsOfOnePacket) {
  auto [client, server] = Pair({.mode = URMA_TM_UM});
  EXPECT_EQ(client.TryPost(client.Make(URMA_OPC_WRITE, 8)), URMA_EINVAL);
  EXPECT_THAT(client.Do(client.Make(URMA_OPC_SEND, 4097)), Has(URMA_CR_LOC_LEN_ERR));
}

}  // namespace
}  // namespace fauxnic::test::urma
