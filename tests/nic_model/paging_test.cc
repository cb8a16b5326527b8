// What page faults cost, and what memory on the chip saves.

#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/random.h"
#include "nic_model/page_faults.h"
#include "tests/support/jetty_rig.h"

namespace fauxnic::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr Time kFault = 200us;
constexpr Time kPerPage = 1us;

void Back(ModelProgram& program, Backing backing) {
  Region region = program.region->region();
  region.backing = backing;
  program.region->Reregister(region);
}

class Backings : public ::testing::Test, public ModelRig {
 protected:
  Backings()
      : ModelRig({"nic.host.page_fault=200us", "nic.host.page_fault_per_page=1us",
                  "nic.translation_cache.entries=0"}) {
    Connect(client, server);
    TimeOf(Operation::kWrite, 8);
  }

  Time TimeOf(Operation operation, uint32_t length) {
    const Time start = fabric.simulation().now();
    client.Post(client.Request(operation, server, length));
    RunToRest();
    EXPECT_EQ(client.SendStatuses().back(), WorkStatus::kSuccess);
    return client.completed.sends.back().at - start;
  }

  ModelPeer& client = AddPeer(0);
  ModelPeer& server = AddPeer(1);
};

TEST_F(Backings, ASenderWaitsOnceForEachPageAndAgainToWriteIt) {
  const Time write = TimeOf(Operation::kWrite, 3 * 4096);
  const Time read = TimeOf(Operation::kRead, 4096);
  Back(client, Backing::kOnDemand);
  EXPECT_EQ(TimeOf(Operation::kWrite, 3 * 4096), write + kFault + (3 * kPerPage));
  EXPECT_EQ(TimeOf(Operation::kWrite, 3 * 4096), write);
  EXPECT_EQ(TimeOf(Operation::kRead, 4096), read + kFault + kPerPage);
}

TEST_F(Backings, AResponderSaysNotReadyUntilItsPagesHaveCome) {
  const Time pinned = TimeOf(Operation::kWrite, 5000);
  Back(server, Backing::kOnDemand);
  const Time faulting = TimeOf(Operation::kWrite, 5000);
  EXPECT_GT(faulting, pinned + kFault);
  EXPECT_LT(faulting, pinned + kFault + 25us);
  const uint64_t naks = server.counters().rnr_naks_sent;
  EXPECT_GT(naks, 1);
  EXPECT_EQ(TimeOf(Operation::kWrite, 5000), pinned);
  EXPECT_EQ(server.counters().rnr_naks_sent, naks);
}

TEST_F(Backings, AFaultHoldsUpNoOtherQueuePair) {
  ModelPeer& other = AddPeer(0);
  ModelPeer& its_server = AddPeer(1);
  Connect(other, its_server);
  Back(client, Backing::kOnDemand);
  client.Post(client.Request(Operation::kWrite, server, 8));
  other.Post(other.Request(Operation::kWrite, its_server, 8));
  RunFor(kFault / 4);
  EXPECT_THAT(other.SendStatuses(), ElementsAre(WorkStatus::kSuccess));
  EXPECT_EQ(client.completed.sends.size(), 1);
}

TEST_F(Backings, AMessageThatWouldNotBeSentAgainWaitsForItsPages) {
  for (const Service service : {Service::kDatagram, Service::kUnreliable}) {
    ModelPeer& sender = AddPeer(0, service);
    ModelPeer& receiver = AddPeer(1, service);
    Connect(sender, receiver);
    Back(receiver, Backing::kOnDemand);
    for (int i = 0; i < 2; ++i) {
      receiver.PostReceive({receiver.At(0, 100)});
      sender.Post(sender.Request(Operation::kSend, receiver, 8));
    }
    client.Post(client.Request(Operation::kWrite, server, 8));
    const size_t before = client.completed.sends.size();
    RunFor(kFault / 4);
    EXPECT_EQ(client.completed.sends.size(), before + 1);
    EXPECT_THAT(receiver.completed.receives, IsEmpty());
    RunFor(kFault);
    EXPECT_EQ(receiver.completed.receives.size(), 2);
  }
  EXPECT_THAT(drops, IsEmpty());
}

TEST(JettyBackings, AMessageThatWouldNotBeSentAgainWaitsForItsPages) {
  JettyRig rig({"nic.host.page_fault=200us"});
  rig.sending.assurance = Assurance::kUnreliable;
  rig.receiving.reliable = false;
  JettyPeer& sender = rig.AddJetty(0);
  JettyPeer& receiver = rig.AddJetty(1);
  Back(receiver, Backing::kOnDemand);
  receiver.PostReceive({receiver.At(0, 100)});
  sender.Post(sender.Request(Operation::kSend, receiver, 8));
  for (const size_t expected : {0, 1}) {
    rig.RunFor(kFault);
    EXPECT_EQ(receiver.completed.receives.size(), expected);
  }
}

TEST_F(Backings, MemoryOnTheChipSavesARoundTripOverPcie) {
  const Time from_host = TimeOf(Operation::kRead, 8);
  Back(server, Backing::kOnChip);
  EXPECT_GE(from_host - TimeOf(Operation::kRead, 8), profile().pcie.read_latency);
}

TEST(PageSetProperty, CountsNewPagesAsASetOfThemAllWould) {
  RandomStream random(1, "pages");
  for (int round = 0; round < 100; ++round) {
    PageSet runs;
    std::set<uint64_t> pages;
    for (int i = 0; i < 30; ++i) {
      const uint64_t first = random.Below(200);
      const uint64_t end = first + 1 + random.Below(20);
      const size_t before = pages.size();
      for (uint64_t page = first; page < end; ++page) pages.insert(page);
      ASSERT_EQ(runs.Add({first, end}), pages.size() - before);
    }
  }
}

}  // namespace
}  // namespace fauxnic::test
