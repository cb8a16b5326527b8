// What is done only for speed, and must change no event.

#include <string>
#include <tuple>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/random.h"
#include "tests/support/model_rig.h"

namespace fauxnic::test {
namespace {

using ::testing::ElementsAre;
using enum Operation;
using enum WorkStatus;

// The events of packets, ports and requests, in their order.
struct Diary final : Observer {
  using Observer::On;
  void On(Time now, const event::PacketSent& event) override {
    lines.emplace_back(now, 's', event.qp.serial, event.packet.psn);
  }
  void On(Time now, const event::PacketReceived& event) override {
    lines.emplace_back(now, 'r', event.qp.serial, event.psn);
    for (const Stage& stage : event.stages) lines.emplace_back(stage.until, '|', 0, 0);
  }
  void On(Time now, const event::PacketMarked& event) override {
    lines.emplace_back(now, 'm', event.packet.sender, event.packet.psn);
  }
  void On(Time now, const event::PacketDropped& event) override {
    lines.emplace_back(now, 'd', event.packet.sender, event.packet.psn);
  }
  void On(Time now, const event::PauseSent& event) override {
    lines.emplace_back(now, 'p', event.link, event.paused);
  }
  void On(Time now, const event::SendCompleted& event) override {
    lines.emplace_back(now, 'c', event.qp.serial, event.id);
  }

  std::vector<std::tuple<Time, char, uint32_t, uint64_t>> lines;
};

// A clock that is only ever run to its next event leaves no room for a run.
TEST(Runs, OfPacketsChangeNoEvent) {
  const auto diary_of = [](std::vector<std::string> settings, HostId senders, bool in_runs) {
    settings.emplace_back("network.hosts=4");
    Diary diary;
    ModelRig rig(settings);
    rig.fabric.simulation().observers.push_back(&diary);
    RandomStream random(senders, "test");
    for (HostId host = 1; host <= senders; ++host) {
      ModelPeer& sender = rig.AddPeer(host);
      ModelPeer& receiver = rig.AddPeer(0);
      ModelRig::Connect(sender, receiver);
      for (int i = 0; i < 60; ++i) {
        const auto length = static_cast<uint32_t>(random.Below(8 << random.Below(14)));
        sender.Post(sender.Request(random.Chance(0.2) ? kRead : kWrite, receiver, length));
      }
    }
    in_runs ? rig.RunFor(1s) : rig.RunToRest();
    return diary.lines;
  };
  for (const std::vector<std::string>& settings : std::vector<std::vector<std::string>>{
           {},
           {"nic.profile=ideal", "network.link_delay=0ns", "network.switch_delay=0ns"},
           {"network.pfc.pause_above=1B"},
           {"network.pfc.enabled=false", "network.buffer=20kB"},
           {"pacing.congestion_control=dcqcn", "network.ecn.min=0B", "network.ecn.max=10kB"},
           {"network.topology=leaf-spine", "network.hosts_per_leaf=1",
            "network.uplink_rate=25G"}}) {
    for (const HostId senders : {1, 3}) {
      const auto stepped = diary_of(settings, senders, false);
      EXPECT_GT(stepped.size(), 1000);
      EXPECT_TRUE(diary_of(settings, senders, true) == stepped)
          << ::testing::PrintToString(settings) << senders;
    }
  }
}

// The cables are so long that only one port has work at a time.
TEST(Runs, SpareTheEventsOfATransmitterAndOfASwitchsPort) {
  constexpr uint32_t kPackets = 32;
  ModelRig rig({"nic.profile=ideal", "network.topology=leaf-spine", "network.hosts_per_leaf=1",
                "network.uplink_rate=10G", "network.link_delay=50us"});
  const EventQueue& events = rig.fabric.simulation().events;
  ModelPeer& sender = rig.AddPeer(1);
  ModelPeer& receiver = rig.AddPeer(0);
  ModelRig::Connect(sender, receiver);
  sender.Post(sender.Request(kWrite, receiver, kPackets * ModelRig::kDefaults.mtu));
  rig.RunFor(50us);
  const uint64_t by_the_transmitter = events.skips();
  EXPECT_GE(by_the_transmitter, kPackets - 1);

  // The uplink sends its first few packets among the arrivals of the others.
  rig.RunFor(50us);
  EXPECT_GE(events.skips() - by_the_transmitter, kPackets * 3 / 4);
}

class Shortcuts : public ::testing::Test, public ModelRig {
 protected:
  static constexpr uint64_t kEnclosure = 0x0707070707070707;

  Shortcuts() { Connect(client, server); }

  void PostWithEnclosure(const SendRequest& request) {
    client.send_ring.enclosures[client.send_ring.posted.size()].assign(8, std::byte{7});
    client.Post(request);
  }

  ModelPeer& client = AddPeer(0);
  ModelPeer& server = AddPeer(1);
};

TEST_F(Shortcuts, NoMessageIsSplitBetweenTwoCopies) {
  constexpr uint32_t kLength = 8192;
  for (uint64_t i = 0; i < 8; ++i)
    client.Post(client.Request(kWrite, server, kLength, i * kLength));
  RunToRest();
  EXPECT_EQ(server.memory.bytes, client.memory.bytes);
  EXPECT_EQ(server.memory.call_ends, server.memory.message_ends);
}

TEST_F(Shortcuts, PayloadsOfARunLieEndToEnd) {
  PacketPool& pool = fabric.simulation().packets;
  std::vector<PacketPtr> run;
  for (int i = 0; i < 4; ++i) pool.AttachPayload(*run.emplace_back(pool.New()));
  const std::byte* const first = run.front()->payload;
  for (PacketPtr& packet : run) client.nic.dma().Hold(std::move(packet));
  client.nic.dma().SettleAll();
  for (size_t i = 0; i < run.size(); ++i) {
    EXPECT_EQ(pool.AttachPayload(*(run[i] = pool.New())).data(), first + (i * kMaxPayload));
  }
}

TEST_F(Shortcuts, AnEnclosureSparesItsLoadAndTakesAsLong) {
  const auto time_of = [this](const auto& post) {
    const Time start = fabric.simulation().now();
    post(client.Request(kWrite, server, 8));
    RunToRest();
    return client.completed.sends.back().at - start;
  };
  const auto plainly = [this](const SendRequest& request) { client.Post(request); };
  time_of(plainly);  // It fills the NICs' caches.
  const Time loaded = time_of(plainly);
  client.memory.calls = 0;
  EXPECT_EQ(time_of([this](const SendRequest& request) { PostWithEnclosure(request); }), loaded);
  EXPECT_EQ(client.memory.calls, 0);
  EXPECT_EQ(server.Word(0), kEnclosure);

  time_of(plainly);
  EXPECT_EQ(server.Word(0), client.Word(0));
}

TEST_F(Shortcuts, AnEnclosureStillNeedsItsKey) {
  SendRequest request = client.Request(kWrite, server, 8);
  ++request.segments[0].key;
  PostWithEnclosure(request);
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kLocalProtection));
}

TEST_F(Shortcuts, AnEnclosureDoesNotServeARetransmission) {
  Afflict(0, kDefaults.first_send_psn, kLost);
  PostWithEnclosure(client.Request(kWrite, server, 8));
  RunToRest();
  EXPECT_EQ(server.Word(0), client.Word(0));
}

TEST_F(Shortcuts, AnEnclosureDoesNotServeARequestThatWaitedLong) {
  for (int i = 0; i < 4; ++i) client.Post(client.Request(kWrite, server, 60'000, 8));
  PostWithEnclosure(client.Request(kWrite, server, 8));
  RunToRest();
  EXPECT_EQ(server.Word(0), client.Word(0));
}

// The host knows only the address in the entry.
TEST_F(Shortcuts, AnEnclosureDoesNotServeARegionWithAnotherAddress) {
  const MemoryRegion moved(
      client.nic, {.domain = &client.domain, .address = 512, .iova = 0, .length = 8, .rights = {}});
  SendRequest request = client.Request(kWrite, server, 8);
  request.segments[0].key = moved.key();
  PostWithEnclosure(request);
  RunToRest();
  EXPECT_EQ(server.Word(0), client.Word(512));
}

}  // namespace
}  // namespace fauxnic::test
