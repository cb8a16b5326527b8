// What a channel does on the wire: sharing, spraying, repairs, its window and its format.

#include <set>

#include <gmock/gmock.h>

#include "tests/support/jetty_rig.h"
#include "transport/roce_codec.h"
#include "transport/syndrome.h"

namespace fauxnic::test {
namespace {

class ChannelTest : public testing::Test, protected JettyRig {
 protected:
  explicit ChannelTest(std::vector<std::string> settings = {}) : JettyRig(std::move(settings)) {}

  std::vector<uint32_t> Resent() const {
    std::vector<uint32_t> psns;
    for (const SentPacket& sent : SentBy(0)) {
      if (sent.packet.resent) psns.push_back(sent.packet.psn);
    }
    return psns;
  }
};

TEST_F(ChannelTest, AllTheQueuesOfTwoHostsShareOneSequenceAndOneContext) {
  const std::array clients = {&AddJetty(0), &AddJetty(0), &AddJetty(0)};
  const std::array servers = {&AddJetty(1), &AddJetty(1)};
  for (JettyPeer* client : clients) {
    for (const JettyPeer* server : servers) {
      SendRequest request = client->Request(Operation::kWrite, *server, 8);
      request.datagram.route.destination = GidOf(1, server == servers[0] ? 0 : 2);
      client->Post(request);
    }
  }
  RunToRest();
  EXPECT_THAT(PsnsSentBy(0), testing::ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_EQ(fabric.nic(0).totals().most_contexts, clients.size() + 1);
  EXPECT_EQ(fabric.nic(1).totals().most_contexts, servers.size() + 1);
}

TEST_F(ChannelTest, OnlyTheLostPacketsGoAgainWithoutATimeout) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  Afflict(0, 3, kLost);
  Afflict(0, 40, kLost);
  client.Post(client.Request(Operation::kWrite, server, 200 * kMtu));
  RunToRest();
  EXPECT_THAT(Resent(), testing::ElementsAre(3, 40));
  EXPECT_EQ(client.counters().timeouts, 0);
  EXPECT_EQ(server.Bytes(0, size_t{200} * kMtu), client.Bytes(0, size_t{200} * kMtu));
}

TEST_F(ChannelTest, AMessageWithAWildNumberTakesNoReceive) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  server.PostReceive({server.At(0, 2 * kMtu)});
  Cut();
  client.Post(client.Request(Operation::kSend, server, 2 * kMtu));
  RunFor(10us);
  PacketPtr forged = fabric.simulation().packets.Clone(SentBy(0).at(0).packet);
  forged->msn += 1 << 20;
  fabric.nic(1).OnPacket(std::move(forged));
  RunFor(10us);
  EXPECT_EQ(SentBy(1).at(0).packet.syndrome, syndrome::kRemoteOperationError);
}

TEST_F(ChannelTest, OneProbeRepairsALostTail) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  for (uint32_t psn = 6; psn < 10; ++psn) Afflict(0, psn, kLost);
  for (int i = 0; i < 10; ++i) client.Post(client.Request(Operation::kWrite, server, 8));
  RunToRest();
  EXPECT_THAT(Resent(), testing::ElementsAre(6, 7, 8, 9));
  EXPECT_EQ(client.counters().timeouts, 1);
}

TEST_F(ChannelTest, AProbeGoesToTheGapAndNotToThePacketsThatAreHeldBehindIt) {
  sending.assurance = Assurance::kInOrder;
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  Afflict(0, 3, kLost, 3);
  client.Post(client.Request(Operation::kWrite, server, 200 * kMtu));
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), testing::ElementsAre(WorkStatus::kSuccess));
  EXPECT_THAT(Resent(), testing::ElementsAre(3, 3, 3));
}

TEST_F(ChannelTest, AReadAsksForRunsOfResponsesAndAgainForJustTheOneThatIsLost) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  const std::vector source = server.Bytes(0, size_t{40} * kMtu);
  Afflict(1, 21, kLost);
  client.Post(client.Request(Operation::kRead, server, 40 * kMtu));
  RunToRest();
  EXPECT_THAT(PsnsSentBy(0), testing::ElementsAre(0, 16, 32, 21));
  EXPECT_EQ(SentBy(1).size(), 41);
  EXPECT_EQ(client.Bytes(0, source.size()), source);
}

TEST_F(ChannelTest, LongReadsBetweenWritesAreNotTakenForLost) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  for (int i = 0; i < 8; ++i) {
    client.Post(
        client.Request(i % 2 == 0 ? Operation::kRead : Operation::kWrite, server, 200 * kMtu));
  }
  RunToRest();
  EXPECT_THAT(Resent(), testing::IsEmpty());
}

TEST_F(ChannelTest, AResponseThatIsHeldUpGoesOnceHoweverOftenItIsAskedFor) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  server.nic.OnPause(kAllPriorities, true);
  client.Post(client.Request(Operation::kRead, server, 8));
  RunFor(2ms);
  server.nic.OnPause(kAllPriorities, false);
  RunToRest();
  EXPECT_GT(client.counters().timeouts, 2);
  EXPECT_EQ(server.counters().data_packets_sent, 1);
}

TEST_F(ChannelTest, ARefusalIsRepairedThoughNoPacketHadAskedForAnAnswer) {
  FixAllowance({.rate = Rate::Gbps(8), .window_bytes = {}});
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  Afflict(1, 0, kLost);
  SendRequest request = client.Request(Operation::kWrite, server, 15 * kMtu);
  ++request.remote_key;
  client.Post(request);
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), testing::ElementsAre(WorkStatus::kRemoteAccess));
}

TEST_F(ChannelTest, ALaterMessageIsDeliveredWhileAnEarlierOneIsLost) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  Afflict(0, 0, kLost);
  for (const uint32_t length : {10, 20}) {
    server.PostReceive({server.At(0, 100)});
    client.Post(client.Request(Operation::kSend, server, length));
  }
  RunToRest();
  ASSERT_EQ(server.completed.receives.size(), 2);
  EXPECT_EQ(server.completed.receives[0].detail.length, 20);
  EXPECT_EQ(server.completed.receives[1].detail.length, 10);
}

TEST_F(ChannelTest, LostAnswersRepeatNoEffectAndHideNoRefusal) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  const uint64_t before = server.Word(0);
  for (uint32_t psn = 0; psn < 3; ++psn) Afflict(1, psn, kLost, 2);
  server.PostReceive({server.At(64, 8)});
  server.PostReceive({server.At(64, 8)});
  SendRequest add = client.Request(Operation::kFetchAdd, server, kAtomicSize);
  add.swap_or_add = 5;
  client.Post(add);
  ++add.remote_key;
  client.Post(add);
  client.Post(client.Request(Operation::kSend, server, 8, 64));
  RunToRest();
  EXPECT_THAT(
      client.SendStatuses(),
      testing::ElementsAre(WorkStatus::kSuccess, WorkStatus::kRemoteAccess, WorkStatus::kSuccess));
  EXPECT_EQ(client.Word(0), before);
  EXPECT_EQ(server.Word(0), before + 5);
  EXPECT_EQ(server.completed.receives.size(), 1);
  EXPECT_GE(server.counters().duplicate_requests, 3);
}

TEST_F(ChannelTest, AnAcknowledgementCoversManyPacketsAndDmaIsBatched) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  client.Post(client.Request(Operation::kWrite, server, 160 * kMtu));
  RunToRest();
  EXPECT_EQ(server.counters().acks_sent, 160 / profile().ack_every);
  EXPECT_LE(server.memory.calls, 160 / profile().ack_every);
}

TEST_F(ChannelTest, CongestionControlsWindowAndRateAreSharedByTheQueues) {
  FixAllowance({.rate = Rate::Gbps(1), .window_bytes = 4 * kMtu});
  JettyPeer& server = AddJetty(1);
  const std::array clients = {&AddJetty(0), &AddJetty(0)};
  Cut();
  for (JettyPeer* client : clients)
    client->Post(client->Request(Operation::kWrite, server, 100 * kMtu));
  RunFor(90us);
  EXPECT_EQ(SentBy(0).size(), 4);

  Cut(false);
  RunToRest();
  const std::vector<SentPacket> sent = SentBy(0);
  const Time each = Rate::Gbps(1).TimeFor(sent.back().packet.wire_size);
  EXPECT_NEAR(InNanoseconds(sent.back().at - sent[sent.size() - 101].at), 100 * InNanoseconds(each),
              3 * InNanoseconds(each));
}

TEST_F(ChannelTest, EveryKindOfPacketSurvivesItsEncoding) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  sending.assurance = Assurance::kUnreliable;
  JettyPeer& loose = AddJetty(0);
  server.PostReceive({server.At(0, 3 * kMtu)});
  for (const Operation operation : {Operation::kSend, Operation::kWrite, Operation::kRead,
                                    Operation::kCompareSwap, Operation::kFetchAdd}) {
    SendRequest request = client.Request(operation, server, IsAtomic(operation) ? 8 : 3 * kMtu, 64);
    if (operation == Operation::kSend) request.immediate = 0x1122334455667788;
    request.swap_or_add = 3;
    request.compare = 4;
    client.Post(request);
  }
  loose.Post(loose.Request(Operation::kSend, server, 5));
  RunToRest();

  std::set<uint8_t> opcodes;
  const auto fields = [](const Packet& p) {
    return std::tuple(p.opcode, p.psn, p.partition_key, p.destination_qp, p.source_qp, p.queue_key,
                      p.offset, OpcodeOf(p).is_response() ? 0 : p.remote_key, p.remote_length,
                      p.remote_address, p.swap_or_add, p.atomic_value, p.msn, p.syndrome,
                      p.payload_size, p.wire_size, bool{p.ack_request});
  };
  for (const SentPacket& sent : wire) {
    const auto decoded = DecodeFrame(EncodeFrame(sent.packet, {}), fabric.simulation().packets);
    ASSERT_TRUE(decoded.ok()) << decoded.status();
    EXPECT_EQ(fields(*decoded->packet), fields(sent.packet));
    opcodes.insert(sent.packet.opcode);
  }
  EXPECT_THAT(opcodes, testing::ElementsAre(0xc0, 0xc1, 0xc2, 0xc6, 0xc7, 0xc8, 0xcc, 0xd0, 0xd1,
                                            0xd2, 0xd3, 0xd4, 0xe4));
}

class SprayTest : public ChannelTest {
 protected:
  SprayTest()
      : ChannelTest(
            {"network.topology=leaf-spine", "network.hosts_per_leaf=1", "network.spines=4"}) {}
};

TEST_F(SprayTest, OneMessageTakesEveryPathThoughTheSwitchesRouteByFlow) {
  JettyPeer& client = AddJetty(0);
  JettyPeer& server = AddJetty(1);
  std::set<LinkId> uplinks;
  fate_of = [&](const Packet& packet) {
    if (!OpcodeOf(packet).is_response()) uplinks.insert(packet.path[1]);
    return PacketFate{.extra_delay = 300ns * (packet.path[1] % 7)};
  };
  client.Post(client.Request(Operation::kWrite, server, 200 * kMtu));
  RunToRest();
  EXPECT_EQ(uplinks.size(), 4);
  EXPECT_THAT(client.SendStatuses(), testing::ElementsAre(WorkStatus::kSuccess));
  EXPECT_EQ(server.Bytes(0, size_t{200} * kMtu), client.Bytes(0, size_t{200} * kMtu));
}

}  // namespace
}  // namespace fauxnic::test
