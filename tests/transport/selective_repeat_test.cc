#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/random.h"
#include "tests/support/model_rig.h"
#include "transport/psn.h"
#include "transport/reorder_buffer.h"
#include "transport/syndrome.h"

namespace fauxnic::test {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;
using enum Operation;
using enum WorkStatus;

// The links are long, so that nothing here depends on the NIC's own timing.
constexpr Time kRoundTrip = 40us;
constexpr uint32_t kMtu = ModelRig::kDefaults.mtu;
constexpr PacketFate kLate = {.extra_delay = kRoundTrip / 4};

class SelectiveRepeat : public ::testing::Test, public ModelRig {
 protected:
  SelectiveRepeat() : ModelRig({"network.link_delay=10us", "nic.recovery=selective-repeat"}) {
    settings.timeout = 8;
  }

  void Start() { Connect(client, server, settings); }
  void Post(Operation operation, uint32_t length, uint64_t offset = 0) {
    SendRequest request = client.Request(operation, server, length, offset);
    request.swap_or_add = 1;
    client.Post(request);
  }

  // The PSNs that the client sent again, in that order.
  std::vector<uint32_t> Resent() const {
    std::set<uint32_t> seen;
    std::vector<uint32_t> resent;
    for (const uint32_t psn : PsnsSentBy(0)) {
      if (!seen.insert(psn).second) resent.push_back(psn);
    }
    return resent;
  }

  void ExpectCopied(size_t length, uint64_t timeouts = 0) {
    EXPECT_THAT(client.SendStatuses(), Each(kSuccess));
    EXPECT_THAT(client.completed.sends, SizeIs(client.send_ring.posted.size()));
    EXPECT_TRUE(client.Bytes(0, length) == server.Bytes(0, length));
    EXPECT_EQ(client.counters().timeouts, timeouts);
  }

  ConnectionSettings settings = kDefaults;
  ModelPeer& client = AddPeer(0, Service::kReliable, 2 << 20);
  ModelPeer& server = AddPeer(1, Service::kReliable, 2 << 20);
};

TEST_F(SelectiveRepeat, OneLossResendsOnePacketAndUsesNoRetry) {
  settings.retry_count = 0;
  Start();
  Afflict(0, 101, kLost);
  Post(kWrite, 4 * kMtu);
  RunToRest();
  EXPECT_THAT(Resent(), ElementsAre(101));
  EXPECT_EQ(client.counters().retransmits, 1);
  EXPECT_THAT(drops, ElementsAre(DropReason::kLostOnLink));
  ExpectCopied(4 * kMtu);
}

TEST_F(SelectiveRepeat, EachEarlyPacketGetsANakThatNamesTheGapAndItself) {
  Start();
  Afflict(0, 101, kLost);
  Post(kWrite, 4 * kMtu);
  RunToRest();
  std::vector<std::pair<uint32_t, uint32_t>> naks;
  for (const auto& [at, from, packet] : SentBy(1)) {
    if (packet.syndrome == syndrome::kSequenceError) naks.emplace_back(packet.psn, packet.msn);
  }
  EXPECT_THAT(naks, ElementsAre(Pair(101, 102), Pair(101, 103)));
  EXPECT_EQ(client.counters().naks_received, 2);
}

TEST_F(SelectiveRepeat, ManyLossesAreRepairedInOneRoundTrip) {
  Start();
  const std::vector<uint32_t> lost = {102, 103, 104, 105, 110, 117, 118, 130};
  for (const uint32_t psn : lost) Afflict(0, psn, kLost);
  Post(kWrite, 32 * kMtu);
  RunToRest();
  EXPECT_EQ(Resent(), lost);
  ExpectCopied(32 * kMtu);
  EXPECT_LT(client.completed.sends.at(0).at, 3 * kRoundTrip);
}

TEST_F(SelectiveRepeat, ALostRetransmissionIsShownByNewPackets) {
  Start();
  Afflict(0, 101, kLost, 2);
  Post(kWrite, 4 * kMtu);
  RunFor(2 * kRoundTrip);
  Post(kWrite, kMtu, 4 * kMtu);
  RunToRest();
  EXPECT_THAT(Resent(), ElementsAre(101, 101));
  ExpectCopied(5 * kMtu);
}

TEST_F(SelectiveRepeat, ALostRetransmissionIsShownByALaterRetransmission) {
  Start();
  Afflict(0, 101, kLost, 2);
  Afflict(0, 103, kLost);
  Post(kWrite, 6 * kMtu);
  RunToRest();
  EXPECT_THAT(Resent(), ElementsAre(101, 103, 101));
  ExpectCopied(6 * kMtu);
}

TEST_F(SelectiveRepeat, ALostTailWaitsForTheTimeoutAndGoesBackToWhatWasAcknowledged) {
  Start();
  Afflict(0, 105, kLost);
  Post(kWrite, 4 * kMtu);
  Post(kWrite, 2 * kMtu, 4 * kMtu);
  RunToRest();
  EXPECT_THAT(Resent(), ElementsAre(104, 105));
  ExpectCopied(6 * kMtu, 1);
}

TEST_F(SelectiveRepeat, APacketThatNeverArrivesUsesUpTheRetries) {
  settings.retry_count = 2;
  Start();
  Afflict(0, 100, kLost, 1000);
  Post(kWrite, 4 * kMtu);
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kRetriesExceeded));
  EXPECT_EQ(client.counters().timeouts, 3);
}

TEST_F(SelectiveRepeat, ReorderingWithinTheToleranceResendsNothing) {
  profile().reorder_tolerance = 3;
  Start();
  Afflict(0, 100, kLate);
  Post(kWrite, 4 * kMtu);
  RunToRest();
  EXPECT_EQ(server.counters().out_of_sequence, 3);
  EXPECT_THAT(Resent(), IsEmpty());
  ExpectCopied(4 * kMtu);
}

TEST_F(SelectiveRepeat, ReorderingBeyondTheToleranceResendsOnlyTheLatePacket) {
  profile().reorder_tolerance = 3;
  Start();
  Afflict(0, 100, kLate);
  Post(kWrite, 5 * kMtu);
  RunToRest();
  EXPECT_THAT(Resent(), ElementsAre(100));
  ExpectCopied(5 * kMtu);
}

// 102 arrives, behind the gap at 100, just after it was given up for lost.
TEST_F(SelectiveRepeat, ALateFirstCopyIsNotTakenForItsRetransmission) {
  Start();
  Afflict(0, 100, kLost);
  Afflict(0, 102, kLate);
  Post(kWrite, 4 * kMtu);
  RunFor(kRoundTrip / 2);
  Post(kWrite, 8 * kMtu, 4 * kMtu);
  RunToRest();
  EXPECT_THAT(Resent(), Contains(102));
  EXPECT_THAT(Resent(), Each(::testing::AnyOf(100, 102)));
  ExpectCopied(12 * kMtu);
}

TEST_F(SelectiveRepeat, SprayingResendsNothingOfAnyOperation) {
  profile().reorder_tolerance = 1000;
  Start();
  RandomStream random(1, "spray");
  fate_of = [&](const Packet&) { return PacketFate{.extra_delay = Time(random.Below(5'000'000))}; };
  for (uint64_t i = 0; i < 16; ++i) {
    Post(i % 2 == 0 ? kWrite : kRead, 16 * kMtu, i * 16 * kMtu);
    Post(kFetchAdd, 8, 1 << 20);
  }
  RunToRest();
  EXPECT_GT(server.counters().out_of_sequence, 50);
  EXPECT_THAT(Resent(), IsEmpty());
  EXPECT_THAT(drops, IsEmpty());
  ExpectCopied(256 * kMtu);
}

TEST_F(SelectiveRepeat, PsnsWrapInsideAGap) {
  settings.first_send_psn = kMask24 - 1;
  Start();
  Afflict(0, kMask24, kLost);
  Afflict(0, 1, kLost);
  Post(kWrite, 6 * kMtu);
  RunToRest();
  EXPECT_THAT(Resent(), ElementsAre(kMask24, 1));
  ExpectCopied(6 * kMtu);
}

TEST_F(SelectiveRepeat, AHeldSendThatFindsNoReceiveIsDeliveredLaterOnceAndInOrder) {
  Start();
  Afflict(0, 100, kLost);
  server.PostReceive({server.At(0, 64)});
  for (uint64_t i = 0; i < 4; ++i) Post(kSend, 64, i * 64);
  RunFor(5 * kRoundTrip);
  EXPECT_THAT(server.completed.receives, SizeIs(1));
  EXPECT_GT(client.counters().rnr_naks_received, 1);
  for (uint64_t i = 1; i < 8; ++i) server.PostReceive({server.At(i * 64, 64)});
  RunToRest();
  EXPECT_THAT(server.completed.receives, SizeIs(4));
  ExpectCopied(4 * 64);
}

TEST_F(SelectiveRepeat, HeldReadsAndAtomicsExecuteAfterTheWriteBeforeThem) {
  Start();
  const uint64_t written = client.Word(0);
  Afflict(0, 100, kLost);
  Post(kWrite, 8);
  for (const auto& [operation, into] : {std::pair(kFetchAdd, 8), std::pair(kRead, 16)}) {
    SendRequest request = client.Request(operation, server, 8, into);
    request.remote_address = 0;
    request.swap_or_add = 5;
    client.Post(request);
  }
  RunToRest();
  EXPECT_THAT(Resent(), ElementsAre(100));
  EXPECT_EQ(client.Word(8), written);
  EXPECT_EQ(client.Word(16), written + 5);
}

TEST_F(SelectiveRepeat, LostReadAndAtomicRequestsAreResentAlone) {
  Start();
  const uint64_t before = server.Word(1 << 20);
  Afflict(0, 101, kLost);
  Afflict(0, 105, kLost);
  Post(kWrite, kMtu);
  Post(kRead, 3 * kMtu, kMtu);
  Post(kWrite, kMtu, 4 * kMtu);
  Post(kFetchAdd, 8, 1 << 20);
  Post(kWrite, kMtu, 5 * kMtu);
  RunToRest();
  EXPECT_THAT(Resent(), ElementsAre(101, 105));
  EXPECT_EQ(server.Word(1 << 20), before + 1);
  ExpectCopied(6 * kMtu);
}

TEST_F(SelectiveRepeat, AnAtomicResentNeedlesslyExecutesOnceAndCancelsNoLaterReply) {
  Start();
  const uint64_t before = server.Word(1 << 20);
  Afflict(0, 100, kLate);
  Post(kFetchAdd, 8, 1 << 20);
  Post(kRead, 1 << 20);
  RunToRest();
  EXPECT_THAT(Resent(), ElementsAre(100));
  EXPECT_EQ(server.Word(1 << 20), before + 1);
  EXPECT_EQ(client.Word(1 << 20), before);
  ExpectCopied(1 << 20);
}

TEST_F(SelectiveRepeat, ReadResponsesAndAcksMayOvertakeWithinTheTolerance) {
  profile().reorder_tolerance = 3;
  Start();
  Afflict(1, 101, kLate);
  Post(kRead, 4 * kMtu);
  Post(kWrite, kMtu, 4 * kMtu);
  RunToRest();
  EXPECT_THAT(PsnsSentBy(0), ElementsAre(100, 104));
  ExpectCopied(5 * kMtu);
}

TEST_F(SelectiveRepeat, ALostReadResponseMakesTheRequesterGoBack) {
  profile().reorder_tolerance = 2;
  Start();
  Afflict(1, 101, kLost);
  Post(kRead, 4 * kMtu);
  Post(kWrite, kMtu, 4 * kMtu);
  RunToRest();
  EXPECT_THAT(PsnsSentBy(0), ElementsAre(100, 104, 101, 104));
  EXPECT_EQ(client.counters().implied_naks, 1);
  ExpectCopied(5 * kMtu);
}

TEST_F(SelectiveRepeat, AnErrorThatOvertakesAReadResponseFailsItsOwnRequest) {
  profile().reorder_tolerance = 1;
  Start();
  Afflict(1, 100, kLate);
  Post(kRead, 64);
  SendRequest write = client.Request(kWrite, server, 64, 64);
  ++write.remote_key;
  client.Post(write);
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kSuccess, kRemoteAccess));
}

TEST_F(SelectiveRepeat, AFaultInARetransmissionFailsOnlyItsOwnRequest) {
  Start();
  Afflict(0, 100, kLost);
  Afflict(0, 101, kLost);
  for (uint64_t i = 0; i < 3; ++i) Post(kWrite, kMtu, i * kMtu);
  RunFor(kRoundTrip / 2);
  client.memory.faults_from = kMtu;
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kSuccess, kLocalProtection, kFlushed));
}

TEST_F(SelectiveRepeat, AFullCongestionWindowLetsARetransmissionThrough) {
  FixAllowance({.rate = {}, .window_bytes = 4 * kMtu});
  Start();
  Afflict(0, 100, kLost);
  Post(kWrite, 8 * kMtu);
  RunToRest();
  EXPECT_THAT(PsnsSentBy(0), ElementsAre(100, 101, 102, 103, 100, 104, 105, 106, 107));
  ExpectCopied(8 * kMtu);
}

TEST_F(SelectiveRepeat, SendsNoFurtherPastAGapThanTheResponderHolds) {
  settings.mtu = 256;
  settings.timeout = 14;
  Start();
  fate_of = [](const Packet& packet) {
    return PacketFate{.lost = HostAt(packet.route.source) == 0 && packet.psn == 100};
  };
  Post(kWrite, 5000 * 256);
  RunFor(20ms);
  EXPECT_EQ(std::ranges::max(PsnsSentBy(0)), 100 + kReorderWindow - 1);
  EXPECT_THAT(drops, Each(DropReason::kLostOnLink));
  fate_of = nullptr;
  RunToRest();
  ExpectCopied(5000 * 256, 1);
}

TEST_F(SelectiveRepeat, AReadMayBeLongerThanTheWindow) {
  settings.mtu = 256;
  Start();
  Post(kRead, 5000 * 256);
  Post(kWrite, 256, 5000 * 256);
  RunToRest();
  EXPECT_THAT(PsnsSentBy(0), ElementsAre(100, 5100));
  ExpectCopied(5001 * 256);
}

TEST(ReorderBuffer, HoldsOnlyItsWindowAndForgetsWhatIsPassed) {
  PacketPool pool;
  ReorderBuffer buffer;
  const auto hold = [&](uint32_t psn) {
    PacketPtr packet = pool.New();
    packet->psn = psn;
    return buffer.Hold(packet, 10);
  };
  EXPECT_FALSE(hold(9));
  EXPECT_FALSE(hold(10 + kReorderWindow));
  EXPECT_TRUE(hold(11));
  EXPECT_TRUE(hold(9 + kReorderWindow));
  EXPECT_EQ(buffer.Take(12), nullptr);
  EXPECT_NE(buffer.Take(9 + kReorderWindow), nullptr);
  EXPECT_EQ(buffer.Take(11), nullptr);
}

}  // namespace
}  // namespace fauxnic::test
