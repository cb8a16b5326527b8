#include <malloc.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <random>
#include <thread>
#include <vector>

#include "tests/verbs_shim/rma/cache_fixture.h"

namespace fauxnic::rma {
namespace {

constexpr int kThreads = 10;
constexpr int kRounds = 1000;

class RmaCacheThreads : public CacheFixture {
 protected:
  // Each thread's `body` gets a random stream of its own.
  template <typename Body>
  void OnEveryThread(Body body) {
    std::vector<std::jthread> threads;
    for (int seed = 1; seed <= kThreads; ++seed) threads.emplace_back(body, std::minstd_rand(seed));
  }

  void TearDown() override {
    const Cache::Counters counters = cache->counters();
    EXPECT_EQ(counters.gets, kThreads * kRounds);
    EXPECT_EQ(counters.fast_hits + counters.slow_hits + counters.misses, counters.gets);
    EXPECT_EQ(counters.puts, counters.gets);
    EXPECT_EQ(counters.registrations, counters.misses);
    EXPECT_EQ(counters.registrations - counters.deregistrations, counters.regions);
    EXPECT_EQ(counters.merges + counters.unmaps + counters.invalidations + counters.evictions,
              counters.deregistrations);
  }

  // A registration that was made before the byte was written is of other pages.
  void ExpectFresh(uint8_t* memory, uint8_t mark) {
    *memory = mark;
    EXPECT_EQ(RegistrationOf(cache->Get(memory, 1, kWritable)).first_byte, mark);
  }
};

TEST_F(RmaCacheThreads, AllShareOneRegistration) {
  OnEveryThread([&](std::minstd_rand) {
    for (int round = 0; round < kRounds; ++round) EXPECT_EQ(KeyOf(Get(0, 4)), 1U);
  });
}

TEST_F(RmaCacheThreads, AHeldRegionSurvivesMergesEvictionsInvalidationsAndUnmaps) {
  Use({.max_regions = 8, .max_bytes = 24 * kPage});
  std::atomic<int> callbacks_due = 0;
  OnEveryThread([&](std::minstd_rand random) {
    std::array<Region, 3> held;
    for (int round = 0; round < kRounds; ++round) {
      const size_t first = random() % (kPages - 2);
      const size_t count = 1 + random() % 3;
      const int access = random() % 2 == 0 ? kReadOnly : kWritable;
      Region& region = held[round % held.size()];
      EXPECT_TRUE(region.mr() == nullptr || device.Has(KeyOf(region)));
      region = Get(first, count, access);

      const auto* const start = static_cast<uint8_t*>(region.mr()->addr);
      EXPECT_TRUE(start <= pages[first] && pages[first + count] <= start + region.mr()->length);
      EXPECT_EQ(RegistrationOf(region).access & access, access);
      switch (random() % 8) {
        case 0: cache->Invalidate(pages[first], 1); break;
        case 1: madvise(pages[first], kPage, MADV_DONTNEED); break;
        case 2:
          ++callbacks_due;
          region.Invalidate([&, key = KeyOf(region)] {
            EXPECT_FALSE(device.Has(key));
            --callbacks_due;
          });
          break;
        default: break;
      }
    }
  });
  EXPECT_EQ(callbacks_due, 0);
  const Cache::Counters counters = cache->counters();
  EXPECT_TRUE(counters.regions <= 8 && counters.bytes <= 24 * kPage);
  EXPECT_TRUE(counters.merges > 0 && counters.evictions > 0 && counters.unmaps > 0);
}

// The kernel gives each thread the address that another has only just unmapped.
TEST_F(RmaCacheThreads, NoneIsServedTheRegistrationOfUnmappedPages) {
  OnEveryThread([&](std::minstd_rand random) {
    for (int round = 0; round < kRounds; ++round) ExpectFresh(Pages(1)[0], random());
  });
  EXPECT_EQ(cache->counters().unmaps, kThreads * kRounds);
}

TEST_F(RmaCacheThreads, NoneIsServedTheRegistrationOfAFreedBlock) {
  constexpr size_t kLargeBlock = 256 << 10;
  mallopt(M_MMAP_THRESHOLD, kLargeBlock / 2);  // Keeps glibc from raising it.
  Use({.alignment = 1});
  OnEveryThread([&](std::minstd_rand random) {
    for (int round = 0; round < kRounds; ++round) {
      auto* const block = static_cast<uint8_t*>(std::malloc(kLargeBlock));
      ExpectFresh(block, random());
      std::free(block);
    }
  });
}

}  // namespace
}  // namespace fauxnic::rma
