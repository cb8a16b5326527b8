// A fabric's memory follows what it has now, and not all that has come and gone.

#include <malloc.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sim/faults/explainer.h"
#include "tests/support/model_rig.h"

namespace fauxnic::test {
namespace {

class Churn : public ::testing::Test, public ModelRig {
 protected:
  static constexpr int64_t kSlack = 32 << 10;
  static constexpr int64_t kTranslations = 16384;

  Churn()
      : ModelRig({"nic.context_cache.entries=8",
                  "nic.translation_cache.entries=" + std::to_string(kTranslations)}) {}

  void SetUp() override {
    if (HeapInUse() == 0) GTEST_SKIP() << "a sanitizer has taken the place of malloc";
  }

  static int64_t HeapInUse() {
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
  }

  template <typename Round>
  int64_t GrowthOver(int rounds, Round round) {
    const int64_t before = HeapInUse();
    for (int i = 0; i < rounds; ++i) {
      wire.clear();
      drops.clear();
      round();
    }
    return HeapInUse() - before;
  }

  template <typename Use>
  void WithAConnection(Use use) {
    ModelPeer client(fabric.nic(0), Service::kReliable, 8);
    ModelPeer server(fabric.nic(1), Service::kReliable, 8);
    Connect(client, server);
    use(client, server);
  }

  int explanations = 0;
  Explainer explainer{fabric, [this](const std::string& /*text*/) { ++explanations; }};
};

TEST_F(Churn, QueuePairsWhosePacketsOutliveThemLeaveNothing) {
  const auto round = [this] {
    WithAConnection([this](ModelPeer& client, const ModelPeer& server) {
      client.Post(client.Request(Operation::kWrite, server, 0));
      while (wire.empty()) RunFor(100ns);
    });
    RunFor(20us);
    ASSERT_THAT(drops, ::testing::ElementsAre(DropReason::kUnknownQp));
  };
  GrowthOver(2500, round);  // Explanations draw on the last 4,096 that were destroyed.
  EXPECT_LT(GrowthOver(5000, round), kSlack);
}

// Each leaves a reason for its error behind, among the blocks that it has freed.
TEST_F(Churn, QueuePairsLeaveNoHolesInTheHeap) {
  const size_t holes_before = mallinfo2().fordblks;
  GrowthOver(2500, [this] {
    WithAConnection([](ModelPeer& client, ModelPeer& server) {
      for (ModelPeer* peer : {&client, &server}) peer->qp.Modify(QpState::kError, {});
    });
    RunFor(20us);
  });
  EXPECT_LT(mallinfo2().fordblks, holes_before + (256 << 10));
}

TEST_F(Churn, CausesThatDifferOnlyInTheirNumbersAreCountedTogether) {
  for (uint32_t key = 1; key <= 100; ++key) {
    WithAConnection([&](ModelPeer& client, ModelPeer& server) {
      server.PostReceive({});
      SendRequest request = client.Request(Operation::kWrite, server, 8);
      request.remote_key = key << 16;
      client.Post(request);
      RunFor(20us);
    });
  }
  // The first three, the 10th and the 100th, at each end.
  EXPECT_EQ(explanations, 10);
}

TEST_F(Churn, RegionsLeaveOnlyTheirPlacesInTheTranslationCache) {
  constexpr uint32_t kLine = 8 * kSmallPage;
  TestMemory memory;
  const ProtectionDomain domain{memory};
  Mmu& mmu = fabric.nic(0).mmu();
  for (const uint64_t length : {uint64_t{16} * kLine, kMaxRegionSize}) {
    const auto round = [&] {
      const Region recipe = {.domain = &domain, .length = length, .rights = {}};
      MemoryRegion region(fabric.nic(0), recipe);
      for (const bool again : {true, false}) {
        EXPECT_GT(mmu.Walk(region.key(), 0, 16 * kLine), Time::zero());
        EXPECT_EQ(mmu.Walk(region.key(), 15 * kLine, kLine), Time::zero());
        if (again) region.Reregister(recipe);
        RunFor(20us);
      }
    };
    EXPECT_LT(GrowthOver(400, round), (kTranslations * int64_t{sizeof(uint64_t)}) + kSlack);
  }
}

TEST_F(Churn, BurstsOfEventsLeaveNoRoomBehind) {
  struct Idler final : EventHandler {
    void OnEvent(uintptr_t /*argument*/) override {}
  } idler;
  EventQueue& events = fabric.simulation().events;
  int rounds = 0;
  const auto round = [&] {
    for (int i = 1; i <= 500; ++i) events.Schedule(events.now() + (i * 100ns), idler, 0);
    for (int i = 0; i < 100; ++i) events.Schedule(events.now() + (rounds * 100ns), idler, 0);
    ++rounds;
    RunFor(10ms);
  };
  GrowthOver(10, round);
  EXPECT_LT(GrowthOver(490, round), kSlack);
}

}  // namespace
}  // namespace fauxnic::test
