// The MMU, and DMA as the transport uses it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "nic_model/mmu.h"
#include "tests/support/model_rig.h"

namespace fauxnic::test {
namespace {

using ::testing::ElementsAre;
using enum Operation;
using enum WorkStatus;

class KeyTable : public ::testing::Test {
 protected:
  std::optional<uint64_t> Translate(uint64_t address, uint32_t length,
                                    Access access = Access::kLocalRead) {
    return mmu.Translate({domain}, {address, length, key}, access);
  }

  TestMemory memory;
  ProtectionDomain domain{memory};
  ModelRig rig;
  Mmu& mmu = rig.fabric.nic(0).mmu();
  Region region = {.domain = &domain, .address = 5000, .iova = 1000, .length = 100, .rights = {4}};
  uint32_t key = mmu.Register(region);
};

TEST_F(KeyTable, TranslatesOnlyWithinTheRegion) {
  EXPECT_EQ(Translate(1000, 100), 5000);
  EXPECT_EQ(Translate(1099, 1), 5099);
  EXPECT_FALSE(Translate(999, 2));
  EXPECT_FALSE(Translate(1099, 2));
  EXPECT_FALSE(Translate(1050, UINT32_MAX));
  EXPECT_FALSE(Translate(UINT64_MAX, 1002));
}

TEST_F(KeyTable, ChecksRightsAndDomain) {
  EXPECT_TRUE(Translate(1000, 1, Access::kRemoteRead));
  EXPECT_FALSE(Translate(1000, 1, Access::kRemoteWrite));
  EXPECT_FALSE(Translate(1000, 1, Access::kLocalWrite));
  const ProtectionDomain other{memory};
  EXPECT_FALSE(mmu.Translate({other}, {1000, 1, key}, Access::kLocalRead));
}

TEST_F(KeyTable, AStaleKeyFailsEvenWhenItsEntryIsReused) {
  mmu.Deregister(key);
  EXPECT_FALSE(Translate(1000, 1));
  EXPECT_NE(mmu.Register(region), key);
  EXPECT_FALSE(Translate(1000, 1));
}

TEST(Frames, ComeFromTheMachineOnlyWhenAskedFor) {
  struct Telling final : AddressSpace {
    size_t Read(std::span<const Transfer> /*transfers*/) override { return 0; }
    size_t Write(std::span<const Transfer> /*transfers*/) override { return 0; }
    bool gone() const override { return false; }
    std::vector<uint64_t> FindFrames(uint64_t first_page, uint64_t count) override {
      return {first_page, count};
    }
  } memory;
  const ProtectionDomain domain{memory};
  for (const std::string source : {"pagemap", "synthesised"}) {
    ModelRig rig({"nic.host.frames=" + source});
    const MemoryRegion region(rig.fabric.nic(0),
                              {.domain = &domain, .address = 8200, .length = 9000, .rights = {}});
    EXPECT_EQ(region.pages().FrameOf(0) == 8192, source == "pagemap");
    EXPECT_EQ(region.pages().FrameOf(1) == 3, source == "pagemap");
  }
}

class Dma : public ::testing::Test, public ModelRig {
 protected:
  Dma() { Connect(client, server); }

  void PostThree(Operation operation) {
    for (const uint64_t offset : {0, 16384, 4096}) {
      client.Post(client.Request(operation, server, 2048, offset));
    }
    RunToRest();
  }

  ModelPeer& client = AddPeer(0);
  ModelPeer& server = AddPeer(1);
};

TEST_F(Dma, ReadsABufferWhenThePacketIsMadeAndNotAtThePost) {
  client.Post(client.Request(kWrite, server, 8));
  client.memory.bytes[0] ^= std::byte{0xff};
  RunToRest();
  EXPECT_EQ(server.Word(0), client.Word(0));
}

TEST_F(Dma, CopiesManyPacketsInOneCall) {
  client.Post(client.Request(kWrite, server, 64 * 1024));
  RunToRest();
  EXPECT_LE(client.memory.calls, 2);
  EXPECT_LE(server.memory.calls, 4);
}

TEST_F(Dma, TellsMemoryWhereEachMessageEnds) {
  client.Post(client.Request(kWrite, server, 3072));
  client.Post(client.Request(kWrite, server, 100, 3072));
  client.Post(client.Request(kWrite, server, 2048 + 8, 4096));
  client.Post(client.Request(kRead, server, 2048, 16384));
  RunToRest();
  EXPECT_THAT(server.memory.message_ends, ElementsAre(3072, 3172, 4096 + 2056));
  EXPECT_THAT(client.memory.message_ends, ElementsAre(16384 + 2048));
}

TEST_F(Dma, TellsMemoryOfALastWordThatSpansTwoPackets) {
  server.PostReceive({server.At(8192, 4096)});
  client.Post(client.Request(kWrite, server, 2048 + 7));
  client.Post(client.Request(kSend, server, 1024 + 4));
  client.Post(client.Request(kRead, server, 2048 + 1, 16384));
  RunToRest();
  EXPECT_THAT(server.memory.message_ends, ElementsAre(2048, 2055, 8192 + 1024, 8192 + 1028));
  EXPECT_THAT(client.memory.message_ends, ElementsAre(16384 + 2048, 16384 + 2049));
}

TEST_F(Dma, BatchingChangesNoEvent) {
  const auto trace = [](bool copy_at_once) {
    ModelRig rig;
    ModelPeer& one = rig.AddPeer(0);
    ModelPeer& other = rig.AddPeer(1);
    Connect(one, other);
    for (uint32_t i = 0; i < 30; ++i) {
      one.Post(one.Request(i % 3 == 0 ? kRead : kWrite, other, 70 * i, 2048 * i));
    }
    EventQueue& events = rig.fabric.simulation().events;
    while (events.next_time() != kNever) {
      events.RunUntil(events.next_time());
      for (HostId host = 0; copy_at_once && host < 2; ++host)
        rig.fabric.nic(host).dma().SettleAll();
    }
    std::vector<std::pair<Time, uint64_t>> moments;
    moments.reserve(rig.wire.size());
    for (const SentPacket& sent : rig.wire) moments.emplace_back(sent.at, sent.packet.psn);
    for (const TimedCompletion& done : one.completed.sends) moments.emplace_back(done.at, done.id);
    return std::tuple(moments, one.memory.bytes, other.memory.bytes);
  };
  EXPECT_TRUE(trace(false) == trace(true));
}

TEST_F(Dma, AFaultInABatchOfLoadsFailsOnlyItsOwnRequest) {
  client.memory.faults_from = 16384 + 1024;
  PostThree(kWrite);
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kSuccess, kLocalProtection, kFlushed));
  EXPECT_EQ(server.counters().requests_executed, 1);
}

TEST_F(Dma, AFaultInABatchOfStoresFailsOnlyItsOwnRequest) {
  server.memory.faults_from = 16384 + 1024;
  PostThree(kWrite);
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kSuccess, kRemoteOperation, kFlushed));
  EXPECT_THAT(server.events, ElementsAre(AsyncEvent::kQpFatal));
  EXPECT_NE(server.Word(4096), client.Word(4096));
}

TEST_F(Dma, AFaultAtTheSourceOfAReadFailsOnlyThatRead) {
  server.memory.faults_from = 16384 + 1024;
  PostThree(kRead);
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kSuccess, kRemoteOperation, kFlushed));
}

TEST_F(Dma, AFaultAtTheDestinationOfAReadFailsOnlyThatRead) {
  client.memory.faults_from = 16384 + 1024;
  PostThree(kRead);
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kSuccess, kLocalProtection, kFlushed));
}

TEST_F(Dma, StopsWhenARegionIsDeregisteredInMidMessage) {
  client.Post(client.Request(kWrite, server, 64 * 1024));
  RunFor(3us);
  server.region.reset();
  const auto at_deregistration = server.memory.bytes;
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kRemoteAccess));
  EXPECT_TRUE(server.Bytes(0, 1024) == client.Bytes(0, 1024));
  EXPECT_TRUE(server.memory.bytes == at_deregistration);
}

}  // namespace
}  // namespace fauxnic::test
