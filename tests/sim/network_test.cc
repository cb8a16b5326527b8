#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/model_rig.h"

namespace fauxnic::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

Time RoundTrip(HostId to, const std::vector<std::string>& settings) {
  ModelRig rig(settings);
  ModelPeer& client = rig.AddPeer(0);
  ModelPeer& server = rig.AddPeer(to);
  ModelRig::Connect(client, server);
  client.Post(client.Request(Operation::kWrite, server, 8));
  rig.RunToRest();
  return client.completed.sends.at(0).at;
}

TEST(Network, ARoundTripCrossesFourLinksAndTheSwitchTwice) {
  const Time base = RoundTrip(1, {"network.link_delay=0ns", "network.switch_delay=0ns"});
  EXPECT_EQ(RoundTrip(1, {"network.link_delay=1us", "network.switch_delay=5us"}), base + 14us);
}

// A byte takes a whole number of picoseconds at some rates, and not at others.
TEST(Network, EachLinkTakesAPacketsTimeAtAnyRate) {
  for (const int gbps : {1, 25, 56, 100, 300}) {
    const std::string rate = std::to_string(gbps) + "Gbps";
    const Time round_trip = RoundTrip(1, {"nic.profile=ideal", "network.link_rate=" + rate,
                                          "network.link_delay=0ns", "network.switch_delay=0ns"});
    constexpr uint32_t kWrite = 106;
    constexpr uint32_t kAcknowledgement = 86;
    EXPECT_EQ(round_trip,
              2 * (Rate::Gbps(gbps).TimeFor(kWrite) + Rate::Gbps(gbps).TimeFor(kAcknowledgement)));
  }
}

TEST(Network, TrafficWithinAHostGoesOutToTheSwitchToo) {
  EXPECT_EQ(RoundTrip(0, {}), RoundTrip(1, {}));
}

TEST(Network, AnIncastIsPausedNotDroppedAndFillsTheLink) {
  constexpr uint32_t kSize = 1 << 20;
  ModelRig rig({"network.hosts=5", "network.pfc.pause_above=256KiB"});
  std::vector<ModelPeer*> senders;
  for (HostId host = 1; host < 5; ++host) {
    ModelPeer& sender = *senders.emplace_back(&rig.AddPeer(host, Service::kReliable, kSize));
    ModelPeer& receiver = rig.AddPeer(0, Service::kReliable, kSize);
    ModelRig::Connect(sender, receiver);
    sender.Post(sender.Request(Operation::kWrite, receiver, kSize));
  }
  rig.RunToRest();
  Time last{};
  for (const ModelPeer* sender : senders) last = std::max(last, sender->completed.sends.at(0).at);
  const Time at_line_rate = 4 * 1024 * Rate::Gbps(100).TimeFor(1024 + 82);
  EXPECT_GT(last, at_line_rate);
  EXPECT_LT(last, at_line_rate + 5us);
  EXPECT_GT(rig.pauses, 0);
  EXPECT_THAT(rig.drops, IsEmpty());
}

TEST(Network, MulticastIsPausedNotDroppedHoweverManyCopiesItMakes) {
  constexpr int kMessages = 600;
  const IpAddress group = IpAddress::FromIpv4(0xef010203);
  for (const std::vector<HostId>& hosts :
       {std::vector<HostId>{2, 3, 4, 5, 6, 7, 8, 9}, std::vector<HostId>(8, 2)}) {
    ModelRig rig({"network.hosts=10", "network.link_delay=1us", "network.pfc.pause_above=64KiB"});
    std::vector<ModelPeer*> members;
    for (const HostId host : hosts) {
      ModelPeer& member = *members.emplace_back(&rig.AddPeer(host, Service::kDatagram));
      ModelRig::Connect(member, rig.AddPeer(0, Service::kDatagram));
      member.nic.Join(group, member.qp);
      for (int i = 0; i < 2 * kMessages; ++i) member.PostReceive({member.At(0, 2048)});
    }
    for (const HostId host : {0, 1}) {
      ModelPeer& sender = rig.AddPeer(host, Service::kDatagram);
      ModelRig::Connect(sender, rig.AddPeer(host, Service::kDatagram));
      SendRequest request = sender.Request(Operation::kSend, sender, 1024);
      request.datagram.route.destination = group;
      request.datagram.qp = QpTable::kMulticast;
      for (int i = 0; i < kMessages; ++i) sender.Post(request);
    }
    rig.RunToRest();
    EXPECT_GT(rig.pauses, 0);
    EXPECT_EQ(rig.drops.size(), 0);
    for (ModelPeer* member : members) {
      EXPECT_EQ(member->completed.receives.size(), 2 * kMessages);
      member->nic.Leave(group, member->qp);
    }
  }
}

TEST(Network, APacketForNoHostIsDropped) {
  ModelRig rig;
  ModelPeer& sender = rig.AddPeer(0, Service::kDatagram);
  ModelRig::Connect(sender, rig.AddPeer(1, Service::kDatagram));
  for (const IpAddress& nowhere : {Ipv4AddressOf(2), IpAddress::FromIpv4(0x7f000000)}) {
    SendRequest request = sender.Request(Operation::kSend, sender, 8);
    request.datagram.route.destination = nowhere;
    sender.Post(request);
  }
  rig.RunToRest();
  EXPECT_THAT(rig.drops, ElementsAre(DropReason::kNoRoute, DropReason::kNoRoute));
  EXPECT_THAT(sender.SendStatuses(), Each(WorkStatus::kSuccess));
}

TEST(Network, HostsHaveConsecutiveAddresses) {
  EXPECT_EQ(Ipv4AddressOf(0), IpAddress::FromIpv4(0x7f000001));
  EXPECT_EQ(Ipv4AddressOf(256), IpAddress::FromIpv4(0x7f000101));
  EXPECT_EQ(HostAt(Ipv4AddressOf(8191)), 8191);
  EXPECT_EQ(HostAt(Ipv6AddressOf(8191)), 8191);
}

}  // namespace
}  // namespace fauxnic::test
