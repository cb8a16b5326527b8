// What EFA's queue pairs carry, and what their completions say.

#include <arpa/inet.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <numeric>
#include <thread>

#include "tests/support/child_process.h"
#include "tests/verbs_shim/efa/endpoint.h"
#include "verbs_shim/channel/efa.h"

namespace fauxnic::test::efa {
namespace {

using ::testing::UnorderedElementsAreArray;

using Efa = EfaTest;
using Srd = EfaPairTest;

uint16_t NumberOf(ibv_ah* ah) {
  efadv_ah_attr attributes{};
  Require(efadv_query_ah(ah, &attributes, sizeof(attributes)) == 0, "efadv_query_ah");
  return attributes.ahn;
}

TEST_F(Srd, TheLongestSendIsGatheredAndScatteredWithNoHeaderRoom) {
  constexpr uint32_t kLength = channel::efa::kMaxSendSize;
  Bytes expected = server.memory;
  std::copy_n(&client.memory[0], 10, &expected[20'000]);
  std::copy_n(&client.memory[10], 4990, &expected[100]);
  std::copy_n(&client.memory[30'000], kLength - 5000, &expected[40'000]);
  ASSERT_EQ(server.Receive(1, {server.Segment(20'000, 10), server.Segment(100, 4990),
                               server.Segment(40'000, 9000)}),
            0);
  ASSERT_EQ(
      client.Send(2, to_server, {client.Segment(0, 5000), client.Segment(30'000, kLength - 5000)}),
      0);

  EXPECT_THAT(client.Next(), Ended(2));
  const Outcome arrival = server.Next();
  EXPECT_THAT(arrival, Ended(1));
  EXPECT_EQ(arrival.opcode, IBV_WC_RECV);
  EXPECT_EQ(arrival.byte_len, kLength);
  EXPECT_EQ(arrival.src_qp, client.qp->qp_num);
  EXPECT_EQ(arrival.wc_flags, 0);
  EXPECT_EQ(server.memory, expected);
}

TEST_F(Srd, InlineDataAndAnImmediateArrive) {
  Bytes data = Pattern(abi::efa::kMaxInline, 9);
  ASSERT_EQ(server.Receive(1, {server.Segment(0, 64)}), 0);
  ibv_qp_ex* const builder = client.Begin(2);
  ibv_wr_send_imm(builder, htonl(0x01020304));
  ibv_wr_set_inline_data(builder, data.data(), data.size());
  ASSERT_EQ(client.Finish(to_server), 0);

  const Outcome arrival = server.Next();
  EXPECT_EQ(arrival.wc_flags, IBV_WC_WITH_IMM);
  EXPECT_EQ(ntohl(arrival.imm_data), 0x01020304);
  EXPECT_EQ(server.Slice(0, arrival.byte_len), data);
}

TEST_F(Srd, AReadMayBeLongerThanAnySend) {
  ASSERT_EQ(
      client.Read(1, to_server, client.Segment(7, 60'000), server.mr->rkey, server.address(9)), 0);
  EXPECT_THAT(client.Next(), Ended(1));
  EXPECT_EQ(client.Slice(7, 60'000), server.Slice(9, 60'000));
  EXPECT_FALSE(server.Poll());
}

TEST_F(Srd, AddressHandlesShareANumberForEachGid) {
  EXPECT_EQ(NumberOf(client.AddressOf(server.gid())), NumberOf(to_server.ah));
  EXPECT_NE(NumberOf(client.AddressOf(client.gid())), NumberOf(to_server.ah));

  // The number lasts as long as any of them.
  to_server.ah = client.addresses[1].get();
  client.addresses[0].reset();
  ExpectStillWorking();
}

TEST_F(Srd, ASenderIsNamedByTheReceiversOwnHandleOrElseByItsGid) {
  const auto arrival = [&] {
    Require(server.Receive(1, {server.Segment(0, 8)}) == 0 &&
                client.Send(2, to_server, {client.Segment(0, 8)}) == 0,
            "posting");
    return server.Next();
  };
  const Outcome known = arrival();
  EXPECT_EQ(known.slid, NumberOf(to_client.ah));
  EXPECT_FALSE(known.source);

  server.addresses.clear();
  const Outcome unknown = arrival();
  const ibv_gid source = unknown.source.value_or(ibv_gid{});
  EXPECT_EQ(unknown.slid, abi::efa::kUnknownAddress);
  EXPECT_THAT(source.raw, ::testing::ElementsAreArray(client.gid().raw));
}

// libefa then reuses the slot of the one that is held, many times over.
TEST_F(Srd, LaterSendsCompleteWhileAnEarlierOneWaits) {
  const Endpoint idle({.host = 1});
  ASSERT_EQ(client.Send(0, {to_server.ah, idle.qp->qp_num}, {client.Segment(500, 8)}), 0);
  for (uint64_t id = 1; id <= 5 * client.options.depth; ++id) {
    ASSERT_EQ(server.Receive(id, {server.Segment(0, 8)}), 0);
    ASSERT_EQ(client.Send(id, to_server, {client.Segment(id, 8)}), 0);
    ASSERT_THAT(client.Next(), Ended(id));
    ASSERT_THAT(server.Next(), Ended(id));
  }
  ASSERT_EQ(idle.Receive(7, {idle.Segment(0, 8)}), 0);
  EXPECT_THAT(client.Next(), Ended(0));
  EXPECT_THAT(idle.Next(), Ended(7));
  EXPECT_EQ(idle.Slice(0, 8), client.Slice(500, 8));
}

TEST_F(Srd, EachMessageArrivesOnceThoughOutOfOrderOnABadNetwork) {
  for (const char* fault : {"drop:probability=0.1", "duplicate:probability=0.2",
                            "reorder:probability=0.2", "reorder:nth=1,host=0"}) {
    AddFault(fault);
  }
  std::vector<uint64_t> sent(client.options.depth);
  std::iota(sent.begin(), sent.end(), 0);
  std::memcpy(client.memory.data(), sent.data(), sent.size() * 8);
  for (const uint64_t id : sent) ASSERT_EQ(server.Receive(id, {server.Segment(id * 8, 8)}), 0);
  ibv_qp_ex* const builder = client.Begin(0);
  for (const uint64_t id : sent) {
    builder->wr_id = id;
    ibv_wr_send(builder);
    ibv_wr_set_sge(builder, client.mr->lkey, client.address(id * 8), 8);
    ibv_wr_set_ud_addr(builder, to_server.ah, to_server.qp, kQueueKey);
  }
  ASSERT_EQ(ibv_wr_complete(builder), 0);

  std::vector<uint64_t> completed;
  std::vector<uint64_t> arrived(sent.size());
  for (uint64_t& number : arrived) {
    completed.push_back(client.Next().wr_id);
    std::memcpy(&number, &server.memory[server.Next().wr_id * 8], 8);
  }
  EXPECT_THAT(completed, UnorderedElementsAreArray(sent));
  EXPECT_THAT(arrived, UnorderedElementsAreArray(sent));
  EXPECT_NE(completed, sent);
  EXPECT_NE(arrived, sent);
}

// The doorbells count in 16 bits, and this CQ's phase changes every 64 entries.
TEST_F(Efa, CountersAndPhasesWrapAround) {
  constexpr uint32_t kBatch = 32;
  Endpoint loop({.depth = kBatch, .cq_depth = 2 * kBatch});
  const Target self = loop.Meet(loop);
  ibv_sge data = loop.Segment(0, 1);
  std::array<ibv_send_wr, kBatch> sends{};
  for (ibv_send_wr& send : sends) {
    send.next = &send == &sends.back() ? nullptr : &send + 1;
    send.sg_list = &data;
    send.num_sge = 1;
    send.opcode = IBV_WR_SEND;
    send.send_flags = IBV_SEND_SIGNALED;
    send.wr.ud = {self.ah, self.qp, kQueueKey};
  }
  for (uint32_t count = 0; count < 66'000; count += kBatch) {
    for (uint32_t i = 0; i < kBatch; ++i) ASSERT_EQ(loop.Receive(0, {loop.Segment(8 + i, 1)}), 0);
    ibv_send_wr* refused = nullptr;
    ASSERT_EQ(ibv_post_send(loop.qp.get(), sends.data(), &refused), 0);
    for (uint32_t i = 0; i < 2 * kBatch; ++i) {
      ASSERT_EQ(Peer::Next(loop.cq.get()).status, IBV_WC_SUCCESS) << count;
    }
  }
  EXPECT_FALSE(loop.Poll());
}

TEST_F(Efa, QueuesFromFunctionsThatDlsymFoundWork) {
  void* const libefa = dlopen("libefa.so.1", RTLD_NOW | RTLD_NOLOAD);
  Options options = {.cq_depth = 2};
  options.create_cq =
      reinterpret_cast<decltype(options.create_cq)>(dlsym(libefa, "efadv_create_cq"));
  options.create_qp =
      reinterpret_cast<decltype(options.create_qp)>(dlsym(libefa, "efadv_create_qp_ex"));
  Endpoint loop(options);
  const Target self = loop.Meet(loop);
  for (uint64_t id = 0; id < 5; ++id) {
    ASSERT_EQ(loop.Read(id, self, loop.Segment(0, 8), loop.mr->rkey, loop.address(8)), 0);
    EXPECT_THAT(loop.Next(), Ended(id));
  }
}

TEST_F(Srd, ThreadsShareAQpAndItsCq) {
  constexpr uint64_t kEach = 300;
  std::array<std::atomic<int>, 3 * kEach> completions{};
  std::atomic<uint64_t> total = 0;
  const auto work = [&](uint64_t id, uint64_t end) {
    while (total < completions.size()) {
      if (id < end && client.Read(id, to_server, client.Segment(id, 1), server.mr->rkey,
                                  server.address(id)) == 0) {
        ++id;
      }
      if (const std::optional<Outcome> outcome = client.Poll()) {
        ++completions.at(outcome->wr_id);
        ++total;
      }
    }
  };
  {
    const std::jthread one(work, 0, kEach);
    const std::jthread two(work, kEach, 2 * kEach);
    work(2 * kEach, 3 * kEach);
  }
  EXPECT_TRUE(std::ranges::all_of(completions, [](const auto& count) { return count == 1; }));
  EXPECT_EQ(client.Slice(0, 3 * kEach), server.Slice(0, 3 * kEach));
}

TEST_F(Srd, AnArmedCqRaisesOneEvent) {
  EXPECT_EQ(ibv_req_notify_cq(server.cq.get(), 1), EOPNOTSUPP);
  ASSERT_EQ(ibv_req_notify_cq(server.cq.get(), 0), 0);
  EXPECT_FALSE(server.Poll());
  ExpectStillWorking();
  ASSERT_TRUE(Readable(server.channel->fd, 10'000ms));
  ibv_cq* signalled = nullptr;
  void* cookie = nullptr;
  ASSERT_EQ(ibv_get_cq_event(server.channel.get(), &signalled, &cookie), 0);
  EXPECT_EQ(signalled, server.cq.get());
  ibv_ack_cq_events(signalled, 1);

  ExpectStillWorking();
  EXPECT_FALSE(Readable(server.channel->fd, 0ms));
}

TEST_F(Srd, AQpThatIsResetStartsAfresh) {
  ExpectStillWorking();
  ASSERT_EQ(server.Receive(5, {server.Segment(900, 100)}), 0);
  for (const Endpoint* end : {&client, &server}) {
    ASSERT_EQ(end->MoveTo(IBV_QPS_RESET), 0);
    end->Start();
  }
  ExpectStillWorking();
}

TEST_F(Srd, AForkedChildCannotUseItsParentsQueues) {
  ChildProcess child([&](ChildProcess& /*parent*/) {
    ibv_wc wc{};
    Require(client.Send(1, to_server, {client.Segment(0, 8)}) == EACCES, "a refused send");
    Require(server.Receive(1, {server.Segment(0, 8)}) == EACCES, "a refused receive");
    Require(ibv_poll_cq(client.cq.get(), 1, &wc) == -EACCES, "a refused poll");
  });
  EXPECT_EQ(child.Wait(), 0);
  ExpectStillWorking();
}

class Ud : public EfaTest {
 protected:
  Endpoint client{{.host = 0, .type = IBV_QPT_UD}};
  Endpoint server{{.host = 1, .type = IBV_QPT_UD}};
  Target to_server = client.Meet(server);
};

TEST_F(Ud, AMessageLandsBehindFortyBytesOfRoom) {
  Bytes expected = server.memory;
  std::copy_n(client.memory.data(), channel::efa::kMaxSendSize, &expected[1010]);
  ASSERT_EQ(server.Receive(1, {server.Segment(0, 30), server.Segment(1000, 8938)}), 0);
  ASSERT_EQ(client.Send(2, to_server, {client.Segment(0, channel::efa::kMaxSendSize)}), 0);
  const Outcome arrival = server.Next();
  EXPECT_THAT(arrival, Ended(1));
  EXPECT_EQ(arrival.byte_len, 8968);
  EXPECT_EQ(server.memory, expected);
}

TEST_F(Ud, ALostMessageSucceedsAndIsNotSentAgain) {
  AddFault("drop:host=0,nth=1");
  ASSERT_EQ(server.Receive(1, {server.Segment(0, 100)}), 0);
  for (const uint32_t length : {10, 20}) {
    ASSERT_EQ(client.Send(length, to_server, {client.Segment(0, length)}), 0);
    EXPECT_THAT(client.Next(), Ended(length));
  }
  EXPECT_EQ(server.Next().byte_len, 60);
  ASSERT_EQ(server.Receive(2, {server.Segment(0, 100)}), 0);
  EXPECT_FALSE(RunUntil([&] { return server.Poll().has_value(); }, 20ms));
}

TEST_F(Ud, AReceiveWithNoRoomForTheHeaderFailsAndIsUntouched) {
  const Bytes before = server.memory;
  ASSERT_EQ(server.Receive(1, {server.Segment(0, 49)}), 0);
  ASSERT_EQ(client.Send(2, to_server, {client.Segment(0, 10)}), 0);
  EXPECT_THAT(client.Next(), Ended(2));
  EXPECT_THAT(server.Next(), Ended(1, Status::kBadLength));
  EXPECT_EQ(server.memory, before);
}

}  // namespace
}  // namespace fauxnic::test::efa
