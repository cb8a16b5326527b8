// The transmit pipeline, the scheduler, and what congestion control may ask of them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/model_rig.h"

namespace fauxnic::test {
namespace {

using ::testing::ElementsAre;
using enum Operation;

class Pacing : public ::testing::Test, public ModelRig {
 protected:
  Pacing() { Connect(client, server); }

  void Limit(Rate rate) {
    client.qp.SetLimit(client.nic.rate_table().Share({.rate = rate}).value());
  }

  double WireGbps() const {
    const std::vector<SentPacket> sent = SentBy(0);
    double bits = 0;
    for (size_t i = 0; i + 1 < sent.size(); ++i) bits += 8.0 * sent[i].packet.wire_size;
    return bits / InNanoseconds(sent.back().at - sent.front().at);
  }

  ModelPeer& client = AddPeer(0, Service::kReliable, kMegabyte);
  ModelPeer& server = AddPeer(1, Service::kReliable, kMegabyte);
};

TEST_F(Pacing, ALoneFlowFillsThePort) {
  client.Post(client.Request(kWrite, server, kMegabyte));
  RunToRest();
  EXPECT_NEAR(WireGbps(), 100, 0.01);
}

TEST_F(Pacing, FlowsShareThePortEqually) {
  ModelPeer& second = AddPeer(0, Service::kReliable, kMegabyte);
  ModelPeer& its_server = AddPeer(1, Service::kReliable, kMegabyte);
  Connect(second, its_server);
  client.Post(client.Request(kWrite, server, kMegabyte));
  second.Post(second.Request(kWrite, its_server, kMegabyte));
  // The first to be fetched has the transmit buffer to itself at the start.
  RunFor(10us);
  const uint64_t head_start = client.counters().packets_sent - second.counters().packets_sent;
  RunFor(100us);
  EXPECT_GT(second.counters().packets_sent, 500);
  EXPECT_NEAR(client.counters().packets_sent, second.counters().packets_sent + head_start, 1);
}

TEST_F(Pacing, ARateHoldsForRetransmissionsToo) {
  Limit(Rate::Gbps(10));
  Afflict(0, 300, {.lost = true}, 1);
  client.Post(client.Request(kWrite, server, kMegabyte));
  RunToRest();
  EXPECT_GT(client.counters().retransmits, 0);
  EXPECT_NEAR(WireGbps(), 10, 0.01);
}

TEST_F(Pacing, AWindowBoundsWhatIsUnacknowledged) {
  FixAllowance({.rate = {}, .window_bytes = 3 * 1024});
  for (ModelPeer* peer : {&client, &server}) peer->qp.Modify(QpState::kReset, kDefaults);
  Connect(client, server);
  client.Post(client.Request(kWrite, server, 9 * 1024));
  RunToRest();
  std::vector<HostId> senders;
  senders.reserve(wire.size());
  for (const SentPacket& sent : wire) senders.push_back(sent.from);
  EXPECT_THAT(senders, ElementsAre(0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1));
}

TEST_F(Pacing, WaitingForOnesTurnIsNeverATimeout) {
  Limit(Rate::BitsPerSecond(10'000'000));
  client.Post(client.Request(kWrite, server, 8192));
  RunToRest();
  EXPECT_GT(client.completed.sends.at(0).at, 10 * kTimeout);
  EXPECT_EQ(client.counters().timeouts, 0);
}

TEST_F(Pacing, ANewLimitAppliesToTheGapThatIsRunning) {
  Limit(Rate::BitsPerSecond(1'000));
  client.Post(client.Request(kWrite, server, 4096));
  RunFor(10us);
  Limit(Rate::BitsPerSecond(100'000'000));
  RunFor(100us);
  ASSERT_EQ(SentBy(0).size(), 2);
  EXPECT_NEAR(InNanoseconds(SentBy(0)[1].at - SentBy(0)[0].at), 1122 * 80, 1000);
  client.qp.SetLimit(nullptr);
  RunFor(5us);
  EXPECT_EQ(SentBy(0).size(), 4);
}

TEST_F(Pacing, RequestsAndReadResponsesShareOneLimit) {
  Limit(Rate::Gbps(10));
  client.Post(client.Request(kWrite, server, kMegabyte / 2));
  server.Post(server.Request(kRead, client, kMegabyte / 2, kMegabyte / 2));
  RunToRest();
  EXPECT_NEAR(WireGbps(), 10, 0.05);
}

TEST_F(Pacing, AFlowThatIsHeldBackCanBeWithdrawn) {
  Limit(Rate::Gbps(1));
  client.Post(client.Request(kWrite, server, 8192));
  RunFor(2us);
  client.qp.Modify(QpState::kError, kDefaults);
  RunToRest();
  EXPECT_THAT(PsnsSentBy(0), ElementsAre(100));
}

}  // namespace
}  // namespace fauxnic::test
