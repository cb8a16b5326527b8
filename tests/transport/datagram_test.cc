// What requests do on the reliable datagram transport: their effects, their order and their errors.

#include <gmock/gmock.h>

#include "tests/support/jetty_rig.h"

namespace fauxnic::test {
namespace {

using enum Operation;
using enum WorkStatus;
using testing::ElementsAre;
using testing::IsEmpty;

class DatagramTest : public testing::Test, protected JettyRig {
 protected:
  static constexpr uint32_t kLong = 100 * kMtu;

  DatagramTest() { sending.completes_in_order = false; }

  static SendRequest Placed(SendRequest request, Placing placing) {
    request.placing = placing;
    return request;
  }

  static void Guard(JettyPeer& peer, uint32_t token) {
    Region region = peer.region->region();
    region.has_token = true;
    region.token = token;
    peer.region->Reregister(region);
  }

  // Runs one request that must fail, and one that must then succeed.
  void ExpectRefusal(JettyPeer& client, JettyPeer& server, const SendRequest& bad,
                     WorkStatus status, Failure failure = Failure::kAsItsStatus) {
    const std::vector theirs = server.memory.bytes;
    const std::vector ours = client.memory.bytes;
    client.Post(bad);
    RunToRest();
    EXPECT_EQ(client.completed.sends.back().detail.status, status);
    EXPECT_EQ(client.completed.sends.back().detail.failure, failure);
    EXPECT_TRUE(server.memory.bytes == theirs && client.memory.bytes == ours);

    client.Post(client.Request(kWrite, server, 0));
    RunToRest();
    EXPECT_EQ(client.completed.sends.back().detail.status, kSuccess);
  }
};

TEST_F(DatagramTest, SendsWritesAndReadsMoveTheirBytes) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  constexpr uint32_t kSize = (5 * kMtu) + 3;
  const std::vector fetched = server.Bytes(20'000, kSize);
  server.PostReceive({server.At(0, 100), server.At(100, 9000)});
  client.Post(client.Request(kSend, server, kSize));
  client.Post(client.Request(kWrite, server, kSize, 10'000));
  client.Post(client.Request(kRead, server, kSize, 20'000));
  RunToRest();

  EXPECT_THAT(client.SendStatuses(), ElementsAre(kSuccess, kSuccess, kSuccess));
  EXPECT_EQ(server.Bytes(0, kSize), client.Bytes(0, kSize));
  EXPECT_EQ(server.Bytes(10'000, kSize), client.Bytes(10'000, kSize));
  EXPECT_EQ(client.Bytes(20'000, kSize), fetched);
  ASSERT_EQ(server.completed.receives.size(), 1);
  const Arrival& arrival = server.completed.receives[0].detail;
  EXPECT_EQ(arrival.length, kSize);
  EXPECT_EQ(arrival.source_qp, client.number());
  EXPECT_EQ(client.counters().retransmits, 0);
}

TEST_F(DatagramTest, ImmediatesHave64BitsAndTakeAReceive) {
  JettyPeer& client = AddJetty(1);
  JettyPeer& server = AddJetty(0);
  for (const auto& [operation, length] : {std::pair(kSend, 0U), std::pair(kWrite, 3 * kMtu)}) {
    server.PostReceive({});
    SendRequest request = client.Request(operation, server, length);
    request.immediate = 0xfedcba9876543210;
    client.Post(request);
    RunToRest();
    const Arrival& arrival = server.completed.receives.back().detail;
    EXPECT_EQ(arrival.immediate, 0xfedcba9876543210);
    EXPECT_EQ(arrival.operation, operation);
    EXPECT_EQ(arrival.length, length);
    EXPECT_EQ(arrival.source_host, 1);
  }
  EXPECT_EQ(server.Bytes(0, size_t{3} * kMtu), client.Bytes(0, size_t{3} * kMtu));
}

TEST_F(DatagramTest, AtomicsReturnTheOldValueAndCombine) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  const auto apply = [&](Operation operation, Combining combining, uint64_t operand) {
    const uint64_t before = server.Word(0);
    SendRequest request = client.Request(operation, server, kAtomicSize);
    request.combining = combining;
    request.swap_or_add = operand;
    request.compare = 9;
    client.Post(request);
    RunToRest();
    EXPECT_EQ(client.Word(0), before);
    return server.Word(0);
  };
  EXPECT_EQ(apply(kFetchAdd, Combining::kSwap, 12), 12);
  EXPECT_EQ(apply(kFetchAdd, Combining::kAdd, 2), 14);
  EXPECT_EQ(apply(kFetchAdd, Combining::kAnd, 7), 6);
  EXPECT_EQ(apply(kFetchAdd, Combining::kOr, 10), 14);
  EXPECT_EQ(apply(kCompareSwap, Combining::kAdd, 1), 14);
  EXPECT_EQ(apply(kFetchAdd, Combining::kXor, 7), 9);
  EXPECT_EQ(apply(kCompareSwap, Combining::kAdd, 1), 1);
}

TEST_F(DatagramTest, ARelaxedRequestOvertakesAndAStrongOneWaits) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  client.Post(Placed(client.Request(kWrite, server, kLong), Placing::kRelaxed));
  client.Post(Placed(client.Request(kWrite, server, 8, kLong), Placing::kRelaxed));
  client.Post(Placed(client.Request(kWrite, server, 8, kLong + 8), Placing::kStrong));
  const auto landed = [&](uint64_t offset, size_t length) {
    return server.Bytes(offset, length) == client.Bytes(offset, length);
  };
  while (!landed(kLong, 8)) RunFor(100ns);
  EXPECT_FALSE(landed(0, kLong));
  while (!landed(kLong + 8, 8)) RunFor(100ns);
  EXPECT_TRUE(landed(0, kLong));
  RunToRest();
  EXPECT_THAT(client.SendOrder(), ElementsAre(1, 0, 2));
}

TEST_F(DatagramTest, AStrongRequestIgnoresUnorderedOnes) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  client.Post(client.Request(kWrite, server, kLong));
  client.Post(Placed(client.Request(kWrite, server, 8, kLong), Placing::kStrong));
  RunToRest();
  EXPECT_THAT(client.SendOrder(), ElementsAre(1, 0));
}

TEST_F(DatagramTest, AFenceWaitsForReads) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  client.Post(client.Request(kRead, server, kLong));
  SendRequest echo = client.Request(kWrite, server, 8, kLong - 8);
  echo.remote_address = kLong;
  echo.fenced = true;
  client.Post(echo);
  RunToRest();
  EXPECT_EQ(server.Word(kLong), server.Word(kLong - 8));
}

TEST_F(DatagramTest, CompletionsKeepTheirOrderForAQueueOrARequestThatAsks) {
  JettyPeer& server = AddJetty(1);
  for (const bool whole_queue : {false, true}) {
    sending.completes_in_order = whole_queue;
    JettyPeer& client = AddJetty(0);
    client.Post(client.Request(kWrite, server, kLong));
    SendRequest small = client.Request(kWrite, server, 8, kLong);
    small.completes_in_order = true;
    client.Post(small);
    client.Post(client.Request(kWrite, server, 8, kLong));
    RunToRest();
    EXPECT_EQ(client.SendOrder(), (whole_queue ? std::vector{0, 1, 2} : std::vector{2, 0, 1}));
    EXPECT_EQ(client.completed.sends[0].freed, 1);
  }
}

TEST_F(DatagramTest, ASilentRequestCompletesOnlyIfItFails) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  SendRequest request = client.Request(kWrite, server, 8);
  request.signalled = false;
  client.Post(request);
  ++request.remote_key;
  client.Post(request);
  RunToRest();
  EXPECT_THAT(client.SendOrder(), ElementsAre(1));
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kRemoteAccess));
}

TEST_F(DatagramTest, ASendWaitsForAReceiveAndHoldsUpNoOther) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& late = AddJetty(1);
  JettyPeer& ready = AddJetty(1);
  ready.PostReceive({ready.At(0, kLong)});
  client.Post(client.Request(kSend, late, kLong));
  client.Post(client.Request(kSend, ready, kLong));
  RunFor(3 * kGiveUp);
  EXPECT_THAT(client.SendOrder(), ElementsAre(1));
  late.PostReceive({late.At(0, kLong)});
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kSuccess, kSuccess));
  EXPECT_EQ(late.Bytes(0, kLong), client.Bytes(0, kLong));
}

TEST_F(DatagramTest, RnrRetriesRunOutAfterTheTargetsDelays) {
  sending.rnr_retry = 2;
  receiving.min_rnr_timer = 12;  // 640 us.
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  ExpectRefusal(client, server, client.Request(kSend, server, 8), kRnrRetriesExceeded);
  EXPECT_EQ(server.counters().rnr_naks_sent, 3);
  EXPECT_NEAR(InNanoseconds(client.completed.sends[0].at), 1'280'000, 20'000);
}

TEST_F(DatagramTest, InOrderSendsKeepTheirOrderThroughLossAndRnr) {
  sending.assurance = Assurance::kInOrder;
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  Afflict(0, 1, kLost);
  for (uint32_t i = 0; i < 12; ++i) {
    SendRequest request = client.Request(kSend, server, i * 300);
    request.immediate = i;
    client.Post(request);
  }
  for (uint32_t i = 0; i < 12; ++i) {
    server.PostReceive({server.At(0, 4 * kMtu)});
    RunFor(i % 3 == 0 ? 150us : 3us);
  }
  RunToRest();
  ASSERT_EQ(server.completed.receives.size(), 12);
  for (uint32_t i = 0; i < 12; ++i) EXPECT_EQ(server.completed.receives[i].detail.immediate, i);
  EXPECT_GT(server.counters().rnr_naks_sent, 0);
}

TEST_F(DatagramTest, AWrongTokenWritesAndReadsNothing) {
  receiving.token = ModelRig::kDefaults.queue_key;
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  Guard(server, 99);
  server.PostReceive({server.At(0, kLong)});
  for (const Operation operation : {kWrite, kRead, kFetchAdd}) {
    const uint32_t length = IsAtomic(operation) ? kAtomicSize : kLong;
    ExpectRefusal(client, server, client.Request(operation, server, length), kRemoteAccess);
  }
  SendRequest request = client.Request(kSend, server, kLong);
  request.datagram.queue_key = 99;
  ExpectRefusal(client, server, request, kRemoteAccess, Failure::kWrongQueueToken);
  EXPECT_THAT(server.completed.receives, IsEmpty());

  request.operation = kWrite;
  client.Post(request);
  RunToRest();
  EXPECT_EQ(server.Bytes(0, kLong), client.Bytes(0, kLong));
}

TEST_F(DatagramTest, AStaleTargetOrKeyFailsOneRequest) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  JettyPeer& gone = AddJetty(1);
  gone.jetty.reset();
  SendRequest request = client.Request(kWrite, server, kLong);
  request.datagram.qp = gone.number();
  ExpectRefusal(client, server, request, kRemoteOperation, Failure::kNoSuchQueue);

  request = client.Request(kWrite, server, kLong);
  request.remote_key = MemoryRegion(server.nic, server.region->region()).key();
  ExpectRefusal(client, server, request, kRemoteAccess);
  request = client.Request(kWrite, server, kLong);
  request.segments[0].key = MemoryRegion(client.nic, client.region->region()).key();
  ExpectRefusal(client, server, request, kLocalProtection);
}

TEST_F(DatagramTest, AnOversizedRequestChangesNothing) {
  sending.max_send = 8 * kMtu;
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1, kLong);
  ExpectRefusal(client, server, client.Request(kWrite, server, kLong + 1), kRemoteAccess);
  ExpectRefusal(client, server, client.Request(kRead, server, kLong + 1), kRemoteAccess);
  ExpectRefusal(client, server, client.Request(kSend, server, (8 * kMtu) + 1), kLocalLength);
  ExpectRefusal(client, server, client.Request(kFetchAdd, server, 4), kLocalLength);
  ExpectRefusal(client, server, client.Request(kFetchAdd, server, 8, 4), kRemoteInvalidRequest);

  server.PostReceive({server.At(0, 4 * kMtu)});
  ExpectRefusal(client, server, client.Request(kSend, server, (4 * kMtu) + 1),
                kRemoteInvalidRequest, Failure::kReceiveTooShort);
  ASSERT_EQ(server.completed.receives.size(), 1);
  EXPECT_EQ(server.completed.receives[0].detail.status, kLocalLength);
}

TEST_F(DatagramTest, ATargetCanRefuseAStrangersReadsAndWrites) {
  bool known = false;
  receiving.knows_peer = [&known](HostId host) { return known && host == 0; };
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  server.PostReceive({server.At(0, 8)});
  client.Post(client.Request(kSend, server, 8));
  client.Post(client.Request(kRead, server, 8));
  RunToRest();
  known = true;
  client.Post(client.Request(kRead, server, 8));
  RunToRest();
  EXPECT_THAT(client.SendStatuses(),
              testing::UnorderedElementsAre(kSuccess, kRemoteOperation, kSuccess));
}

TEST_F(DatagramTest, SilenceFailsRequestsInTimeAndTheQueueGoesOn) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  for (const Failure failure : {Failure::kNeverAnswered, Failure::kAsItsStatus}) {
    Cut();
    const Time start = fabric.simulation().now();
    client.Post(client.Request(kWrite, server, kLong));
    RunToRest();
    const TimedCompletion failed = client.completed.sends.back();
    EXPECT_EQ(failed.detail.status, kRetriesExceeded);
    EXPECT_EQ(failed.detail.failure, failure);
    EXPECT_GE(failed.at - start, kGiveUp);
    EXPECT_LT(failed.at - start, kGiveUp * 11 / 10);

    Cut(false);
    client.Post(client.Request(kWrite, server, kLong));
    RunToRest();
    EXPECT_EQ(client.completed.sends.back().detail.status, kSuccess);
  }
}

TEST_F(DatagramTest, RequestsBehindAFullWindowFailWithThoseInIt) {
  profile().channel.window = 8;
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  Cut();
  for (int i = 0; i < 50; ++i) client.Post(client.Request(kWrite, server, 4 * kMtu));
  RunFor(kGiveUp * 12 / 10);
  EXPECT_EQ(client.SendStatuses(), std::vector(50, kRetriesExceeded));
}

TEST_F(DatagramTest, TheReceiveOfAnAbandonedMessageServesTheNext) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  server.PostReceive({server.At(0, kLong)});
  Afflict(0, 5, kLost, 1000);
  client.Post(client.Request(kSend, server, kLong));
  RunToRest();
  EXPECT_THAT(server.completed.receives, IsEmpty());
  client.Post(client.Request(kSend, server, 8));
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kRetriesExceeded, kSuccess));
  ASSERT_EQ(server.completed.receives.size(), 1);
  EXPECT_EQ(server.completed.receives[0].detail.length, 8);
}

TEST_F(DatagramTest, AnUnmappedSourceFailsOnlyItsOwnRequest) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  client.memory.faults_from = kLong + 5000;
  client.Post(client.Request(kWrite, server, kLong));
  client.Post(client.Request(kWrite, server, 20 * kMtu, kLong));
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kLocalProtection, kSuccess));
  EXPECT_EQ(server.Bytes(0, kLong), client.Bytes(0, kLong));
}

class UnreliableJettyTest : public DatagramTest {
 protected:
  static constexpr uint32_t kSize = 3 * kMtu;

  UnreliableJettyTest() {
    sending.assurance = Assurance::kUnreliable;
    receiving = {.reliable = false, .header_room = 40};
  }
};

TEST_F(UnreliableJettyTest, ASendCompletesAsItLeavesAndNothingAnswersIt) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  const std::vector room = server.Bytes(0, 40);
  server.PostReceive({server.At(0, kSize + 40)});
  for (const Operation operation : {kSend, kSend, kWrite}) {
    client.Post(client.Request(operation, server, kSize));
    RunToRest();
  }
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kSuccess, kSuccess, kLocalOperation));
  ASSERT_EQ(server.completed.receives.size(), 1);
  EXPECT_EQ(server.completed.receives[0].detail.length, kSize + 40);
  EXPECT_EQ(server.Bytes(0, 40), room);
  EXPECT_EQ(server.Bytes(40, kSize), client.Bytes(0, kSize));
  EXPECT_EQ(drops, std::vector(3, DropReason::kNoReceive));
  EXPECT_THAT(SentBy(1), IsEmpty());
}

TEST_F(UnreliableJettyTest, ADamagedMessageIsLostWholeAndADoubledPacketCountsOnce) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  fate_of = [](const Packet& packet) {
    return PacketFate{.lost = packet.ip_id == 1, .duplicated = packet.ip_id == 0};
  };
  server.PostReceive({server.At(0, kSize + 40)});
  client.Post(client.Request(kSend, server, kSize));
  RunToRest();
  EXPECT_THAT(server.completed.receives, IsEmpty());
  client.Post(client.Request(kSend, server, kSize, 64));
  RunToRest();
  EXPECT_EQ(server.completed.receives.size(), 1);
  EXPECT_EQ(server.Bytes(40, kSize), client.Bytes(64, kSize));
}

TEST_F(UnreliableJettyTest, AnUnmappedSourceFailsOnlyItsOwnSend) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  client.memory.faults_from = kLong + kMtu;
  for (int i = 0; i < 4; ++i) server.PostReceive({server.At(0, kSize + 40)});
  client.Post(client.Request(kSend, server, kSize, kLong));
  client.Post(client.Request(kSend, server, kSize));
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kLocalProtection, kSuccess));
  EXPECT_EQ(server.completed.receives.size(), 1);
  EXPECT_EQ(server.Bytes(40, kSize), client.Bytes(0, kSize));
}

}  // namespace
}  // namespace fauxnic::test
