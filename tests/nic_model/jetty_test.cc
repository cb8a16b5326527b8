// JFS, JFR and jetty as objects: their states, markers and flushes, and what they share.

#include <map>
#include <numeric>

#include <gmock/gmock.h>

#include "sim/report/statistics.h"
#include "tests/support/jetty_rig.h"

namespace fauxnic::test {
namespace {

struct Stopwatch final : Observer {
  using Observer::On;
  void On(Time /*now*/, const event::SendCompleted& event) override {
    waited[event.qp.serial] += static_cast<double>((event.visible_at - event.posted_at).count());
  }
  std::map<uint32_t, double> waited;  // By serial number.
};

class JettyTest : public testing::Test, protected JettyRig {
 protected:
  static constexpr uint32_t kLarge = 100 * kMtu;

  // The second waits for the first, and so isn't begun for a while.
  static void PostTwoInTurn(JettyPeer& client, const JettyPeer& server) {
    for (int i = 0; i < 2; ++i) {
      SendRequest request = client.Request(Operation::kWrite, server, kLarge);
      request.placing = Placing::kStrong;
      client.Post(request);
    }
  }
};

TEST_F(JettyTest, AnErrorFlushesWhatWasBegunAndMarksWhereTheRestStarts) {
  JettyPeer& client = AddJetty(0);
  PostTwoInTurn(client, AddJetty(1));
  RunFor(3us);
  client.jetty->Modify(JettyState::kError);
  EXPECT_THAT(client.SendOrder(), testing::ElementsAre(0, -1));
  EXPECT_EQ(client.completed.sends[0].detail.status, WorkStatus::kFlushed);
  EXPECT_EQ(client.completed.sends[1].marker, Marker::kFlushed);
  EXPECT_EQ(client.completed.sends[1].position, 1);
  RunToRest();
  EXPECT_EQ(client.completed.sends.size(), 2);
}

TEST_F(JettyTest, AnIdleQueueGivesItsMarkersToo) {
  JettyPeer& client = AddJetty(0);
  client.jetty->Modify(JettyState::kSuspended);
  RunToRest();
  client.jetty->Modify(JettyState::kError);
  ASSERT_EQ(client.completed.sends.size(), 2);
  EXPECT_EQ(client.completed.sends[0].marker, Marker::kSuspended);
  EXPECT_EQ(client.completed.sends[1].marker, Marker::kFlushed);
}

TEST_F(JettyTest, ASuspendedQueueFinishesWhatItBeganAndLaterGoesOn) {
  JettyPeer& client = AddJetty(0);
  PostTwoInTurn(client, AddJetty(1));
  RunFor(3us);
  client.jetty->Modify(JettyState::kSuspended);
  RunToRest();
  EXPECT_THAT(client.SendOrder(), testing::ElementsAre(0, -1));
  client.jetty->Modify(JettyState::kReady);
  RunToRest();
  EXPECT_THAT(client.SendOrder(), testing::ElementsAre(0, -1, 1));
  EXPECT_THAT(client.SendStatuses(), testing::Each(WorkStatus::kSuccess));
}

TEST_F(JettyTest, ATransportErrorSuspendsAQueueThatAsksForThat) {
  sending.suspends_on_error = true;
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  Cut();
  PostTwoInTurn(client, server);
  RunToRest();
  EXPECT_EQ(client.jetty->state(), JettyState::kSuspended);
  EXPECT_THAT(client.SendOrder(), testing::ElementsAre(0, -1));

  Cut(false);
  client.jetty->DiscardUnbegun();
  client.jetty->Modify(JettyState::kReady);
  client.Post(client.Request(Operation::kWrite, server, 8));
  RunToRest();
  EXPECT_THAT(client.SendOrder(), testing::ElementsAre(0, -1, 2));
}

TEST_F(JettyTest, WithoutMarkersAnErrorFlushesEverything) {
  sending.marks = false;
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  client.PostReceive({client.At(0, 8)});
  PostTwoInTurn(client, server);
  RunFor(3us);
  client.jetty->Modify(JettyState::kError);
  client.Post(client.Request(Operation::kWrite, server, 8));
  RunToRest();
  EXPECT_EQ(client.SendStatuses(), std::vector(3, WorkStatus::kFlushed));
  ASSERT_EQ(client.completed.receives.size(), 1);
  EXPECT_EQ(client.completed.receives[0].detail.status, WorkStatus::kFlushed);
}

TEST_F(JettyTest, AReceiveThatIsBeingFilledIsFlushedBeforeTheMarker) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  server.PostReceive({server.At(0, kLarge)});
  server.PostReceive({server.At(0, kLarge)});
  client.Post(client.Request(Operation::kSend, server, kLarge));
  RunFor(5us);
  server.jetty->Modify(JettyState::kError);
  ASSERT_EQ(server.completed.receives.size(), 1);
  EXPECT_EQ(server.completed.receives[0].detail.status, WorkStatus::kFlushed);

  // The rest of that message mustn't pass for a new one.
  server.jetty->Modify(JettyState::kReset);
  server.jetty->Modify(JettyState::kReady);
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), testing::ElementsAre(WorkStatus::kRemoteOperation));
  EXPECT_EQ(server.receive_queue.Available(), 1);
}

TEST_F(JettyTest, AJfsOnItsOwnSendsToAJfrAndToAJettyThatSharesIt) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  client.jetty.reset();
  server.jetty.reset();
  Jfs jfs(client.nic, client.Parts(client.number()), sending);
  Jfr jfr(server.nic, server.receive_queue, receiving, {700, "RM", server.cq, nullptr});
  const Jetty jetty(server.nic, server.Parts(701), sending, jfr, server.cq);
  for (const uint32_t target : {700, 701}) {
    server.PostReceive({server.At(0, 8)});
    SendRequest request = client.Request(Operation::kSend, server, 8);
    request.length = 8;
    request.datagram.qp = target;
    client.send_ring.posted.push_back(request);
    jfs.RingDoorbell(client.send_ring.posted.size(), {});
    RunToRest();
    EXPECT_EQ(server.completed.receives.back().qp, target);
  }
  EXPECT_EQ(client.SendStatuses(), std::vector(2, WorkStatus::kSuccess));

  server.PostReceive({server.At(0, 8)});
  jfr.Modify(JettyState::kError);
  EXPECT_EQ(server.completed.receives.back().detail.status, WorkStatus::kFlushed);
}

TEST_F(JettyTest, DestroyingOneQueueLeavesItsChannelToTheOthers) {
  profile().channel.window = 16;
  JettyPeer& doomed = AddJetty(0);
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  doomed.Post(doomed.Request(Operation::kWrite, server, kLarge, kLarge));
  client.Post(client.Request(Operation::kWrite, server, kLarge));
  RunFor(4us);
  doomed.jetty.reset();
  RunToRest();
  EXPECT_THAT(doomed.completed.sends, testing::IsEmpty());
  EXPECT_THAT(client.SendStatuses(), testing::ElementsAre(WorkStatus::kSuccess));
  EXPECT_EQ(server.Bytes(0, kLarge), client.Bytes(0, kLarge));
}

TEST_F(JettyTest, UnmappedMemoryBreaksOnlyTheJettyThatStoresToIt) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& broken = AddJetty(1);
  JettyPeer& healthy = AddJetty(1);
  broken.memory.faults_from = 5000;
  client.Post(client.Request(Operation::kWrite, broken, kLarge));
  client.Post(client.Request(Operation::kWrite, healthy, kLarge));
  RunToRest();
  EXPECT_THAT(client.SendStatuses(),
              testing::ElementsAre(WorkStatus::kRemoteOperation, WorkStatus::kSuccess));
  EXPECT_THAT(broken.events, testing::ElementsAre(AsyncEvent::kQpFatal));
  EXPECT_EQ(healthy.Bytes(0, kLarge), client.Bytes(0, kLarge));
}

TEST_F(JettyTest, ACrashBreaksJetties) {
  JettyPeer& client = AddJetty(0);
  EXPECT_TRUE(client.nic.Crash());
  EXPECT_EQ(client.jetty->state(), JettyState::kError);
  EXPECT_THAT(client.events, testing::ElementsAre(AsyncEvent::kQpFatal));
}

TEST_F(JettyTest, ATributaryHasItsOwnLimitAndCountersAndNoContext) {
  sending.completes_in_order = false;
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  Jfs::Tributary slow(*client.jetty, 0);
  slow.SetLimit(client.nic.rate_table().Share({.rate = Rate::Gbps(1)}).value());
  SendRequest request = client.Request(Operation::kWrite, server, kLarge);
  request.tributary = slow.id().serial;
  client.Post(request);
  client.Post(client.Request(Operation::kWrite, server, kLarge));
  RunToRest();
  EXPECT_THAT(client.SendOrder(), testing::ElementsAre(1, 0));
  EXPECT_GT(client.completed.sends[1].at, Rate::Gbps(1).TimeFor(kLarge));
  EXPECT_EQ(slow.counters().data_packets_sent, 100);
  EXPECT_EQ(client.counters().data_packets_sent, 100);
  EXPECT_EQ(client.nic.totals().most_contexts, 2);
}

TEST_F(JettyTest, StatisticsAccountForEveryByteAndEveryMomentOfLatency) {
  Stopwatch stopwatch;
  Statistics statistics;
  fabric.simulation().observers = {&statistics, &stopwatch};
  sending.completes_in_order = false;
  JettyPeer& writer = AddJetty(0);
  JettyPeer& reader = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  const auto recovery = [&](const JettyPeer& peer) {
    return statistics.flow(peer.jetty->id().serial)
        .ledger.totals()[static_cast<size_t>(Delay::kRecovery)];
  };
  for (const bool lossy : {false, true}) {
    EXPECT_EQ(recovery(writer) + recovery(reader), 0);
    fate_of = [lossy](const Packet& packet) {
      return PacketFate{.lost = lossy && packet.ip_id % 11 == 0};
    };
    for (const uint32_t length : {kLarge, 8U}) {
      writer.Post(writer.Request(Operation::kWrite, server, length));
      reader.Post(reader.Request(Operation::kRead, server, length));
    }
    RunToRest();
  }
  for (const JettyPeer* peer : {&writer, &reader}) {
    const FlowRecord& flow = statistics.flow(peer->jetty->id().serial);
    const LatencyLedger::Totals& spent = flow.ledger.totals();
    EXPECT_GE(flow.delivered.total, 2 * (kLarge + 8));
    EXPECT_GT(flow.wire.total, flow.delivered.total);
    EXPECT_GT(recovery(*peer), 0);
    EXPECT_DOUBLE_EQ(std::reduce(spent.begin(), spent.end()), stopwatch.waited[flow.qp.serial]);
  }
  fabric.simulation().observers.clear();
}

}  // namespace
}  // namespace fauxnic::test
