// What congestion control sends and hears, between whole NICs.

#include <algorithm>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/model_rig.h"
#include "transport/roce_codec.h"

namespace fauxnic::test {
namespace {

using ::testing::ElementsAre;
using enum Operation;

struct Heard {
  std::vector<AckSample> acks;
  std::vector<std::vector<HopReport>> telemetry;
  std::vector<Time> notices;
  std::vector<bool> timeouts;
};

class Listener final : public CongestionControl {
 public:
  Listener(const Signals& signals, Heard& heard) : signals_(signals), heard_(heard) {}

  Signals signals() const override { return signals_; }
  Allowance allowance() const override { return {}; }
  void OnAck(Time /*now*/, const AckSample& sample) override {
    heard_.acks.push_back(sample);
    heard_.telemetry.emplace_back(sample.telemetry.begin(), sample.telemetry.end());
  }
  void OnCongestionNotice(Time now) override { heard_.notices.push_back(now); }
  void OnLoss(Time /*now*/, bool timed_out) override { heard_.timeouts.push_back(timed_out); }

 private:
  Signals signals_;
  Heard& heard_;
};

// Hosts 0 and 2 send to host 1, and only the first pair listens.
class CongestionSignals : public ::testing::Test, public ModelRig {
 protected:
  CongestionSignals()
      : ModelRig({"network.hosts=3", "nic.profile=ideal", "network.link_delay=1us",
                  "network.switch_delay=0ns", "network.ecn.min=10kB", "network.ecn.max=10kB",
                  "pacing.congestion_control=hpcc"}) {}

  void Start(const CongestionControl::Signals& signals, Service service = Service::kReliable) {
    Control([=, this] { return std::make_unique<Listener>(signals, heard); });
    client = &AddPeer(0, service, kMegabyte);
    server = &AddPeer(1, service, kMegabyte);
    Connect(*client, *server);
    FixAllowance({});
  }

  void Congest() {
    ModelPeer& rival = AddPeer(2, Service::kReliable, kMegabyte);
    ModelPeer& its_server = AddPeer(1, Service::kReliable, kMegabyte);
    ConnectionSettings patient = kDefaults;
    patient.timeout = 10;
    Connect(rival, its_server, patient);
    rival.Post(rival.Request(kWrite, its_server, kMegabyte));
  }

  Heard heard;
  ModelPeer* client = nullptr;
  ModelPeer* server = nullptr;
};

TEST_F(CongestionSignals, MarksComeBackAsNoticesNoCloserThanTheInterval) {
  Start({.notice_interval = 20us});
  Congest();
  client->Post(client->Request(kWrite, *server, kMegabyte));
  RunToRest();
  ASSERT_EQ(heard.notices.size(), 9);  // The queue lasts for 180 us.
  for (size_t i = 1; i < heard.notices.size(); ++i) {
    EXPECT_NEAR(InNanoseconds(heard.notices[i] - heard.notices[i - 1]), 20'100, 110);
  }
  EXPECT_EQ(server->counters().cnps_sent, 9);
  EXPECT_EQ(client->counters().cnps_received, 9);
  EXPECT_EQ(SentBy(0).front().packet.route.traffic_class, ecn::kCapable);
  EXPECT_EQ(SentBy(2).front().packet.route.traffic_class, 0);
}

// RoCEv2, figure 6: opcode 0x81, the BECN bit, PSN 0 and 16 reserved bytes.
TEST_F(CongestionSignals, ANoticeIsACnpOnTheWire) {
  Start({.notice_interval = 1s});
  Congest();
  client->Post(client->Request(kWrite, *server, kMegabyte / 8));
  RunToRest();
  const auto notice = std::ranges::find_if(
      wire, [](const SentPacket& sent) { return sent.packet.opcode == kCongestionNoticeOpcode; });
  ASSERT_NE(notice, wire.end());
  const std::vector<std::byte> frame = EncodeFrame(notice->packet, {});
  ASSERT_EQ(frame.size(), 74);
  EXPECT_EQ(frame[42], std::byte{0x81});
  EXPECT_EQ(frame[46], std::byte{0x40});
  EXPECT_EQ(std::ranges::count(std::span(frame).subspan(50, 20), std::byte{0}), 20);
  EXPECT_EQ(DecodeFrame(frame, fabric.simulation().packets).value().packet->destination_qp,
            client->qp.number());
}

TEST_F(CongestionSignals, AReadsResponderAndADatagramsSenderGetNoticesToo) {
  Start({.notice_interval = 1s});
  Congest();
  server->Post(server->Request(kRead, *client, kMegabyte / 8));
  RunToRest();
  EXPECT_EQ(client->counters().cnps_received, 1);

  Start({.notice_interval = 1s}, Service::kDatagram);
  Congest();
  for (int i = 0; i < 100; ++i) client->Post(client->Request(kSend, *server, 1024));
  RunToRest();
  EXPECT_EQ(client->counters().cnps_received, 1);
}

TEST_F(CongestionSignals, EachPacketIsTimedUnlessItMayHaveBeenResent) {
  Start({.every_ack = true});
  Afflict(0, 102, {.lost = true});
  client->Post(client->Request(kSend, *server, 4096));
  server->PostReceive({server->At(0, 4096)});
  RunToRest();
  // The switch sends the packet again, and the acknowledgement crosses two links.
  const Time rtt = 4us + Rate::Gbps(100).TimeFor(1106 + (2 * 86));
  std::vector<std::optional<Time>> round_trips;
  round_trips.reserve(heard.acks.size());
  for (const AckSample& ack : heard.acks) round_trips.push_back(ack.round_trip);
  EXPECT_THAT(round_trips, ElementsAre(rtt, rtt, std::nullopt, std::nullopt));
  EXPECT_EQ(heard.acks[1].packets, 1);
  EXPECT_EQ(heard.acks[1].bytes, 1024);
  EXPECT_EQ(heard.acks[1].switches, 1);
  EXPECT_EQ(heard.acks[1].next_to_send - heard.acks[1].acknowledged, 2);
  EXPECT_THAT(heard.timeouts, ElementsAre(false));
}

TEST_F(CongestionSignals, ATimeoutIsToldFromANak) {
  Start({});
  Afflict(0, 100, {.lost = true});
  client->Post(client->Request(kWrite, *server, 8));
  RunToRest();
  EXPECT_THAT(heard.timeouts, ElementsAre(true));
}

TEST_F(CongestionSignals, TelemetryTakesRoomAndReportsThePortsRateAndQueue) {
  Start({.telemetry = true});
  Congest();
  client->Post(client->Request(kWrite, *server, 100 * 1024));
  RunToRest();
  EXPECT_EQ(SentBy(0)[1].packet.wire_size, 1106 + 10);
  ASSERT_EQ(heard.telemetry.size(), 100);
  ASSERT_EQ(heard.telemetry[10].size(), 1);
  const HopReport early = heard.telemetry[10][0];
  const HopReport later = heard.telemetry[40][0];
  const uint32_t sent = later.bytes_sent - early.bytes_sent;
  EXPECT_EQ(later.link_rate.TimeFor(sent), later.time - early.time);
  // Twice as much comes in as goes out.
  EXPECT_NEAR(later.queue_bytes - early.queue_bytes, sent, 2300);
}

TEST_F(CongestionSignals, TelemetryFollowsTheDatagramOnTheWire) {
  PacketPool& pool = fabric.simulation().packets;
  const PacketPtr packet = pool.New();
  packet->route = {.source = GidOf(0, 0), .destination = GidOf(1, 0)};
  packet->opcode = EncodeOpcode(Service::kReliable, {PacketKind::kAcknowledge});
  std::vector<std::byte> expected = EncodeFrame(*packet, {});
  packet->AttachTelemetry(pool.NewTelemetry(2));
  packet->telemetry()->Record(
      0,
      {.time = 0x01020304 * 1ns, .link_rate = {}, .queue_bytes = 1 << 30, .bytes_sent = 5 * 128});
  for (const int byte : {2, 1, 2, 3, 4, 0, 0, 5, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 0}) {
    expected.push_back(static_cast<std::byte>(byte));
  }
  EXPECT_EQ(EncodeFrame(*pool.Clone(*packet), {}), expected);
  EXPECT_TRUE(DecodeFrame(expected, pool).ok());
}

}  // namespace
}  // namespace fauxnic::test
