#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/model_rig.h"
#include "transport/psn.h"
#include "transport/syndrome.h"

namespace fauxnic::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using enum Operation;
using enum WorkStatus;

class Reliable : public ::testing::Test, public ModelRig {
 protected:
  explicit Reliable(const std::vector<std::string>& overrides = {}) : ModelRig(overrides) {}

  void Start(uint32_t gid_index = 0) { Connect(client, server, settings, gid_index); }
  void Post(Operation operation, uint32_t length, uint64_t offset = 0) {
    client.Post(client.Request(operation, server, length, offset));
  }
  void PostAdd(uint64_t amount) {
    SendRequest request = client.Request(kFetchAdd, server, 8);
    request.swap_or_add = amount;
    client.Post(request);
  }
  void ExpectCopied(size_t length) {
    EXPECT_THAT(client.SendStatuses(), Each(kSuccess));
    EXPECT_THAT(client.completed.sends, SizeIs(client.send_ring.posted.size()));
    EXPECT_TRUE(client.Bytes(0, length) == server.Bytes(0, length));
  }

  ConnectionSettings settings = kDefaults;
  ModelPeer& client = AddPeer(0);
  ModelPeer& server = AddPeer(1);
};

TEST_F(Reliable, CutsAMessageAtTheMtu) {
  Start();
  Post(kWrite, 2500);
  RunToRest();
  std::vector<std::pair<int, uint32_t>> packets;
  for (const SentPacket& sent : SentBy(0)) {
    packets.emplace_back(sent.packet.opcode, sent.packet.payload_size);
  }
  EXPECT_THAT(packets, ElementsAre(std::pair(6, 1024), std::pair(7, 1024), std::pair(8, 452)));
  ExpectCopied(2500);
}

TEST_F(Reliable, WorksOverIpv6) {
  Start(2);
  Post(kRead, 3000);
  RunToRest();
  ExpectCopied(3000);
  EXPECT_EQ(wire.front().packet.route.destination, Ipv6AddressOf(1));
}

TEST_F(Reliable, PsnsWrapAt24BitsEvenAcrossALoss) {
  settings.first_send_psn = kMask24 - 1;
  Start();
  Afflict(0, kMask24, kLost);
  Post(kWrite, 4096);
  RunToRest();
  EXPECT_THAT(PsnsSentBy(0), ElementsAre(kMask24 - 1, kMask24, 0, 1, kMask24, 0, 1));
  ExpectCopied(4096);
}

TEST_F(Reliable, ALongMessageIsAcknowledgedEverySixteenPackets) {
  Start();
  Post(kWrite, 40 * 1024);
  RunToRest();
  EXPECT_THAT(PsnsSentBy(1), ElementsAre(115, 131, 139));
}

TEST_F(Reliable, ABurstOfSmallMessagesSharesAcknowledgements) {
  Start();
  for (uint64_t i = 0; i < 64; ++i) Post(kWrite, 8, i * 8);
  RunToRest();
  ExpectCopied(512);
  EXPECT_THAT(PsnsSentBy(1), ElementsAre(115, 131, 147, 163));
}

class ReliableWithoutCoalescing : public Reliable {
 protected:
  ReliableWithoutCoalescing() : Reliable({"nic.ack_every=1"}) {}
};

TEST_F(ReliableWithoutCoalescing, EveryPacketIsAcknowledged) {
  Start();
  Post(kWrite, 3000);
  Post(kWrite, 8);
  RunToRest();
  EXPECT_EQ(PsnsSentBy(1), PsnsSentBy(0));
}

TEST_F(Reliable, AGapGetsOneNakAndTheRequesterGoesBackToIt) {
  Start();
  Afflict(0, 101, kLost);
  Post(kWrite, 4096);
  RunToRest();
  EXPECT_THAT(PsnsSentBy(0), ElementsAre(100, 101, 102, 103, 101, 102, 103));
  EXPECT_THAT(PsnsSentBy(1), ElementsAre(101, 103));
  EXPECT_EQ(SentBy(1)[0].packet.syndrome, syndrome::kSequenceError);
  EXPECT_EQ(client.counters().retransmits, 3);
  EXPECT_EQ(client.counters().timeouts, 0);
  ExpectCopied(4096);
}

TEST_F(Reliable, ADamagedPacketFailsItsIcrcAndIsSentAgain) {
  Start();
  Afflict(0, 100, {.damaged_bit = 8 * 200});
  Post(kWrite, 2048);
  RunToRest();
  EXPECT_THAT(drops, ElementsAre(DropReason::kBadChecksum, DropReason::kOutOfSequence));
  ExpectCopied(2048);
}

TEST_F(Reliable, ALostLastPacketIsSentAgainAfterTheTimeoutFromFreshlyReadMemory) {
  Start();
  Afflict(0, 100, kLost);
  Post(kWrite, 8);
  RunFor(kTimeout / 2);
  client.memory.bytes[0] ^= std::byte{0xff};
  RunToRest();
  ASSERT_THAT(SentBy(0), SizeIs(2));
  EXPECT_GE(SentBy(0)[1].at - SentBy(0)[0].at, kTimeout);
  EXPECT_LT(SentBy(0)[1].at - SentBy(0)[0].at, kTimeout + 1us);
  ExpectCopied(8);
}

TEST_F(Reliable, FailsAfterTheRetryCountAndFlushesTheRest) {
  settings.retry_count = 3;
  Start();
  fate_of = [](const Packet&) { return kLost; };
  Post(kWrite, 8);
  Post(kWrite, 8);
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kRetriesExceeded, kFlushed));
  EXPECT_THAT(SentBy(0), SizeIs(2 * 4));
  EXPECT_EQ(client.qp.state(), QpState::kError);
}

TEST_F(Reliable, ProgressRestoresTheRetryCount) {
  settings.retry_count = 1;
  Start();
  for (uint32_t psn = 100; psn < 104; ++psn) {
    Afflict(0, psn, kLost);
    Post(kWrite, 8);
    RunToRest();
  }
  EXPECT_EQ(client.counters().timeouts, 4);
  ExpectCopied(8);
}

TEST_F(Reliable, ATimeoutOfZeroWaitsForEver) {
  settings.timeout = 0;
  Start();
  Afflict(0, 100, kLost);
  Post(kWrite, 8);
  RunToRest();
  EXPECT_THAT(client.completed.sends, IsEmpty());
  EXPECT_THAT(wire, SizeIs(1));
}

TEST_F(Reliable, WaitsForTheRespondersRnrTimerThenGivesUp) {
  settings.rnr_retry = 2;
  settings.min_rnr_timer = 14;
  Start();
  Post(kSend, 64);
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kRnrRetriesExceeded));
  EXPECT_EQ(server.counters().rnr_naks_sent, 3);
  EXPECT_GE(SentBy(0)[1].at - SentBy(1)[0].at, 1280us);
  EXPECT_LT(SentBy(0)[1].at - SentBy(1)[0].at, 1282us);
  EXPECT_EQ(server.qp.state(), QpState::kReadyToSend);
}

TEST_F(Reliable, SevenRnrRetriesMeansForEver) {
  Start();
  Post(kSend, 3000);
  RunFor(1ms);
  EXPECT_GT(server.counters().rnr_naks_sent, 50);
  server.PostReceive({server.At(0, 3000)});
  RunToRest();
  ExpectCopied(3000);
}

TEST_F(Reliable, AWriteWithImmediateResumesAtItsLastPacketAfterAnRnrNak) {
  Start();
  SendRequest request = client.Request(kWrite, server, 2500);
  request.immediate = 42;
  client.Post(request);
  RunFor(5us);
  server.PostReceive({});
  RunToRest();
  EXPECT_THAT(PsnsSentBy(0), ElementsAre(100, 101, 102, 102));
  ASSERT_THAT(server.completed.receives, SizeIs(1));
  EXPECT_EQ(server.completed.receives[0].detail.length, 2500);
  EXPECT_EQ(server.completed.receives[0].detail.immediate, 42);
}

TEST_F(Reliable, ADuplicateSendIsAcknowledgedAndNotDelivered) {
  Start();
  Afflict(1, 100, kLost);
  server.PostReceive({server.At(0, 64)});
  server.PostReceive({server.At(64, 64)});
  Post(kSend, 64);
  RunToRest();
  EXPECT_THAT(server.completed.receives, SizeIs(1));
  EXPECT_EQ(server.counters().duplicate_requests, 1);
  ExpectCopied(64);
}

TEST_F(Reliable, AnAtomicExecutesOnceHoweverOftenItArrives) {
  Start();
  const uint64_t before = server.Word(0);
  Afflict(0, 100, {.duplicated = true}, 3);
  Afflict(1, 100, kLost, 3);
  PostAdd(5);
  RunToRest();
  EXPECT_GE(server.counters().duplicate_requests, 3);
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kSuccess));
  EXPECT_EQ(server.Word(0), before + 5);
  EXPECT_EQ(client.Word(0), before);
}

TEST_F(Reliable, AReadResumesFromItsLostResponse) {
  Start();
  Afflict(1, 102, kLost);
  Post(kRead, 5000);
  RunToRest();
  ASSERT_THAT(PsnsSentBy(0), ElementsAre(100, 102));
  EXPECT_EQ(SentBy(0)[1].packet.remote_address, 2048);
  EXPECT_EQ(SentBy(0)[1].packet.remote_length, 5000 - 2048);
  EXPECT_EQ(client.counters().implied_naks, 1);
  ExpectCopied(5000);
}

TEST_F(Reliable, AnAckBeyondALostReadResponseDoesNotCompleteTheRead) {
  Start();
  Afflict(1, 100, kLost);
  Post(kRead, 64);
  Post(kWrite, 64, 64);
  RunToRest();
  EXPECT_EQ(client.counters().implied_naks, 1);
  EXPECT_EQ(client.counters().timeouts, 0);
  ExpectCopied(128);
}

TEST_F(Reliable, AnAckNeverOvertakesAReadResponse) {
  Start();
  Post(kRead, 32768);
  Post(kWrite, 8, 32768);
  RunToRest();
  EXPECT_TRUE(std::ranges::is_sorted(PsnsSentBy(1)));
  EXPECT_EQ(client.counters().retransmits, 0);
}

TEST_F(Reliable, KeepsNoMoreReadsOutstandingThanItsDepth) {
  settings.max_reads_out = 2;
  Start();
  for (uint64_t i = 0; i < 10; ++i) Post(kRead, 64, i * 64);
  RunToRest();
  int outstanding = 0;
  int most = 0;
  for (const SentPacket& sent : wire) most = std::max(most, outstanding += sent.from == 0 ? 1 : -1);
  EXPECT_EQ(most, 2);
  ExpectCopied(640);
}

TEST_F(Reliable, MoreReadsThanTheResponderAllowsIsAnInvalidRequest) {
  settings.max_reads_in = 2;
  Start();
  for (int i = 0; i < 4; ++i) Post(kRead, 8192);
  RunToRest();
  EXPECT_THAT(client.SendStatuses(),
              ElementsAre(kSuccess, kSuccess, kRemoteInvalidRequest, kFlushed));
  EXPECT_THAT(server.events, ElementsAre(AsyncEvent::kQpInvalidRequest));
}

TEST_F(Reliable, AFencedRequestWaitsForEarlierReads) {
  Start();
  Post(kRead, 4096);
  SendRequest write = client.Request(kWrite, server, 4096);
  write.remote_address = 8192;
  write.fenced = true;
  client.Post(write);
  RunToRest();
  EXPECT_TRUE(server.Bytes(8192, 4096) == server.Bytes(0, 4096));
}

TEST_F(Reliable, IgnoresPacketsFromAnyoneButItsPeer) {
  Start();
  ModelPeer& stranger = AddPeer(1);
  settings.route = {.source = GidOf(1, 0), .destination = GidOf(1, 0)};
  settings.remote_qp = server.qp.number();
  settings.retry_count = 0;
  stranger.qp.Modify(QpState::kReadyToSend, settings);
  stranger.Post(stranger.Request(kWrite, server, 8));
  RunToRest();
  EXPECT_THAT(drops, ElementsAre(DropReason::kWrongAddress));
  EXPECT_THAT(stranger.SendStatuses(), ElementsAre(kRetriesExceeded));
}

// The first response comes late, while the request that asks for it again is still in the NIC.
TEST(ReliableRead, StillTimesOutWhenItsStartIsAnsweredBeforeItIsResent) {
  ModelRig rig({"nic.transmit.latency_cycles=5000"});
  ModelPeer& client = rig.AddPeer(0);
  ModelPeer& server = rig.AddPeer(1);
  ModelRig::Connect(client, server);
  rig.fate_of = [](const Packet& packet) {
    const bool response = OpcodeOf(packet).is_response();
    return PacketFate{.lost = response && packet.ip_id == 3,
                      .extra_delay = response && packet.ip_id == 0 ? 1us : 0us};
  };
  client.Post(client.Request(Operation::kRead, server, 2048));
  rig.RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(WorkStatus::kSuccess));
  EXPECT_EQ(client.counters().timeouts, 1);
}

}  // namespace
}  // namespace fauxnic::test
