#include <stdexcept>
#include <system_error>
#include <utility>

#include "tests/verbs_shim/rma/cache_fixture.h"

namespace fauxnic::rma {
namespace {

class RmaCache : public CacheFixture {
 protected:
  void ExpectRegistered(const Region& region, size_t first_page, size_t count, int access) {
    EXPECT_EQ(region.mr()->addr, pages[first_page]);
    EXPECT_EQ(region.mr()->length, count * kPage);
    EXPECT_EQ(RegistrationOf(region).access, access);
  }
};

TEST_F(RmaCache, RefusesBadOptions) {
  for (const size_t alignment : {0, 3, 48, 8192}) {
    EXPECT_THROW(Use({.alignment = alignment}), std::invalid_argument) << alignment;
  }
  EXPECT_THROW(Use({.max_regions = 0}), std::invalid_argument);
  EXPECT_THROW(Use({.max_bytes = kPage - 1}), std::invalid_argument);
  EXPECT_THROW(Cache(nullptr), std::invalid_argument);
  EXPECT_THROW(Cache({device.callbacks().register_memory, {}}, {}), std::invalid_argument);
  EXPECT_THROW(Cache({{}, device.callbacks().deregister_memory}, {}), std::invalid_argument);
}

TEST_F(RmaCache, RefusesBadRangesAndRights) {
  EXPECT_THROW(cache->Get(nullptr, 1, 0), std::invalid_argument);
  EXPECT_THROW(cache->Get(pages[0], 0, 0), std::invalid_argument);
  EXPECT_THROW(cache->Get(pages[0], SIZE_MAX - 1, 0), std::invalid_argument);
  EXPECT_THROW(Get(0, 1, IBV_ACCESS_REMOTE_WRITE), std::invalid_argument);
  EXPECT_THROW(Get(0, 1, IBV_ACCESS_ZERO_BASED), std::invalid_argument);
  EXPECT_THROW(cache->Invalidate(pages[0], 0), std::invalid_argument);
  EXPECT_THROW(Region().Invalidate(), std::logic_error);
  EXPECT_EQ(cache->counters().gets, 0U);
}

TEST_F(RmaCache, AlignsTheRegistrationButNotTheSegments) {
  ExpectRegistered(cache->Get(pages[1] - 1, 2, 0), 0, 2, 0);

  Use({.alignment = 64});
  const Region region = cache->Get(pages[0] + 100, 30, 0);
  EXPECT_EQ(region.mr()->addr, pages[0] + 64);
  EXPECT_EQ(region.mr()->length, 128U);
  EXPECT_EQ(region.local().address, pages[0] + 100);
  EXPECT_EQ(region.local().length, 30U);
  EXPECT_EQ(region.remote().address, reinterpret_cast<uintptr_t>(pages[0] + 100));
  EXPECT_EQ(region.remote().length, 30U);
}

TEST_F(RmaCache, AHitNeedsTheRangeAndTheRights) {
  const uint32_t key = KeyOf(Get(2, 4, kWritable));
  EXPECT_EQ(KeyOf(Get(2, 4, kWritable)), key);
  EXPECT_EQ(KeyOf(Get(5, 1, IBV_ACCESS_LOCAL_WRITE)), key);
  EXPECT_EQ(cache->counters().misses, 1U);
  Get(1, 2, kWritable);
  Get(5, 2, kWritable);
  Get(3, 1, kReadOnly);
  EXPECT_EQ(cache->counters().misses, 4U);
}

TEST_F(RmaCache, RegionsWithinOnePageAreToldApart) {
  Use({.alignment = 64});
  const auto key_at = [&](size_t offset) { return KeyOf(cache->Get(pages[0] + offset, 64, 0)); };
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(key_at(0), 1U);
    EXPECT_EQ(key_at(64), 2U);
  }
  cache->Invalidate(pages[0] + 64, 1);
  EXPECT_EQ(key_at(64), 3U);
  EXPECT_EQ(key_at(0), 1U);
}

TEST_F(RmaCache, NoPageOfALargeRegionLeadsToItOnceItIsInvalidated) {
  for (const uint32_t key : {1, 2}) {
    Get(0, kPages);
    for (size_t page = 0; page < kPages; ++page) EXPECT_EQ(KeyOf(Get(page)), key);
    cache->Invalidate(pages[0], 1);
  }
  for (size_t page = 0; page < kPages; ++page) EXPECT_EQ(KeyOf(Get(page)), 3 + page);
}

TEST_F(RmaCache, OverlappingRegionsMergeButNeighboursDont) {
  const uint32_t idle = KeyOf(Get(0, 2));
  Region held = Get(4, 2);
  const uint32_t neighbour = KeyOf(Get(6));

  const Region merged = Get(1, 4);
  ExpectRegistered(merged, 0, 6, kReadOnly);
  EXPECT_EQ(cache->counters().merges, 2U);
  EXPECT_EQ(KeyOf(Get(5)), KeyOf(merged));
  EXPECT_EQ(KeyOf(Get(6)), neighbour);
  EXPECT_FALSE(device.Has(idle));

  const uint32_t key = KeyOf(held);
  EXPECT_TRUE(device.Has(key));
  held.Release();
  EXPECT_FALSE(device.Has(key));
}

TEST_F(RmaCache, AMergeWidensTheRights) {
  Get(0, 2, kReadOnly);
  ExpectRegistered(Get(1, 2, kWritable), 0, 3, kReadOnly | kWritable);
  ExpectRegistered(Get(2, 2, 0), 0, 4, kReadOnly | kWritable);
}

TEST_F(RmaCache, AMergeNeverAsksToWriteToAReadOnlyPage) {
  ASSERT_EQ(mprotect(pages[0], kPage, PROT_READ), 0);
  Get(0, 2, kReadOnly);
  ExpectRegistered(Get(1, 2, kWritable), 1, 2, kWritable);
  ExpectRegistered(Get(0, 2, kReadOnly), 0, 2, kReadOnly);
  EXPECT_EQ(cache->counters().merges, 0U);
  EXPECT_EQ(cache->counters().regions, 1U);
}

TEST_F(RmaCache, AMergeThatTheDeviceRefusesGivesWayToTheRequest) {
  device.max_length = 2 * kPage;
  Get(0, 2);
  ExpectRegistered(Get(1, 2), 1, 2, kReadOnly);
  EXPECT_EQ(cache->counters().merges, 0U);
}

TEST_F(RmaCache, AFailedRegistrationLeavesNothingBehind) {
  Use({.max_regions = 1});
  const uint32_t key = KeyOf(Get(0, 2));
  device.max_length = 0;
  try {
    Get(1, 2);
    ADD_FAILURE() << "it didn't throw";
  } catch (const std::system_error& error) {
    EXPECT_EQ(error.code(), std::errc::not_enough_memory);
  }
  EXPECT_EQ(cache->counters().registrations, 1U);
  EXPECT_EQ(cache->counters().bytes, 2 * kPage);
  EXPECT_EQ(KeyOf(Get(0, 2)), key);

  device.max_length = SIZE_MAX;
  ExpectRegistered(Get(1, 2), 0, 3, kReadOnly);
}

TEST_F(RmaCache, AnInvalidatedRegionLastsUntilItsLastReleaseAndThenCallsBack) {
  Region first = Get(0);
  Region second = Get(0);
  const uint32_t key = KeyOf(first);
  int calls = 0;
  const auto done = [&] {
    ++calls;
    EXPECT_FALSE(device.Has(key));
    EXPECT_EQ(cache->counters().deregistrations, 1U);
  };
  first.Invalidate(done);
  second.Invalidate(done);
  EXPECT_NE(KeyOf(Get(0)), key);

  first.Release();
  EXPECT_TRUE(device.Has(key));
  EXPECT_EQ(calls, 0);
  second.Release();
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(cache->counters().invalidations, 1U);
}

TEST_F(RmaCache, InvalidatingARangeTakesOutJustWhatOverlapsIt) {
  const uint32_t keys[] = {KeyOf(Get(0)), KeyOf(Get(1)), KeyOf(Get(2)), KeyOf(Get(3))};
  cache->Invalidate(pages[1], kPage + 1);
  EXPECT_TRUE(device.Has(keys[0]) && device.Has(keys[3]));
  EXPECT_FALSE(device.Has(keys[1]) || device.Has(keys[2]));
}

TEST_F(RmaCache, MovingARegionMovesItsReference) {
  Region first = Get(0);
  first.Invalidate();
  const uint32_t key = KeyOf(first);
  Region second = std::exchange(first, {});
  EXPECT_EQ(first.mr(), nullptr);
  EXPECT_EQ(first.local().length + first.remote().length, 0U);
  EXPECT_TRUE(device.Has(key));
  second = Get(1);
  EXPECT_FALSE(device.Has(key));
  EXPECT_EQ(second.local().address, pages[1]);
}

TEST_F(RmaCache, ARegionCanOutliveItsCache) {
  const uint32_t idle = KeyOf(Get(0));
  const Region held = Get(1);
  cache.reset();
  EXPECT_FALSE(device.Has(idle));
  EXPECT_TRUE(device.Has(KeyOf(held)));
}

TEST_F(RmaCache, TheCountLimitEvictsTheLeastRecentlyUsed) {
  Use({.max_regions = 2});
  const uint32_t first = KeyOf(Get(0));
  const uint32_t second = KeyOf(Get(1));
  Get(0);
  Get(2);
  EXPECT_TRUE(device.Has(first));
  EXPECT_FALSE(device.Has(second));
}

TEST_F(RmaCache, TheByteLimitEvictsAsManyAsItTakes) {
  Use({.max_bytes = 4 * kPage});
  Get(0);
  Get(1, 2);
  const uint32_t third = KeyOf(Get(3));
  Get(4, 3);
  EXPECT_TRUE(device.Has(third));
  EXPECT_EQ(cache->counters().evictions, 2U);
  EXPECT_EQ(cache->counters().bytes, 4 * kPage);
}

TEST_F(RmaCache, NeitherLimitEvictsARegionInUse) {
  for (const Cache::Options& limit : {Cache::Options{.max_regions = 1}, {.max_bytes = kPage}}) {
    Use(limit);
    const Region oldest = Get(0);
    Region newest = Get(1);
    EXPECT_EQ(KeyOf(Get(0)), KeyOf(oldest));
    EXPECT_EQ(cache->counters().regions, 2U);
    newest.Release();
    EXPECT_EQ(cache->counters().regions, 1U);
    EXPECT_TRUE(device.Has(KeyOf(oldest)));
  }
}

TEST_F(RmaCache, ARegionThatEvictionPassedOverGoesInItsTurn) {
  Use({.max_regions = 2});
  Get(0);
  Region held = Get(0);
  const uint32_t key = KeyOf(held);
  Get(1);
  Get(2);
  held.Release();
  Get(3);
  EXPECT_TRUE(device.Has(key));
  Get(4);
  EXPECT_FALSE(device.Has(key));
}

TEST_F(RmaCache, CountsEachKindOfEvent) {
  Get(8);
  Get(0, 2);
  Region held = Get(1, 2);
  cache->counters();  // Catches up with what a sanitizer has freed.
  Get(0);
  Get(1);
  Map(1, pages[8]);
  Get(2);
  held.Invalidate();

  const Cache::Counters counters = cache->counters();
  EXPECT_EQ(counters.gets, 6U);
  EXPECT_EQ(counters.fast_hits, 2U);
  EXPECT_EQ(counters.slow_hits, 1U);
  EXPECT_EQ(counters.misses, 3U);
  EXPECT_EQ(counters.puts, 5U);
  EXPECT_EQ(counters.registrations, 3U);
  EXPECT_EQ(counters.deregistrations, 2U);
  EXPECT_EQ(counters.merges, 1U);
  EXPECT_EQ(counters.unmaps, 1U);
  EXPECT_EQ(counters.invalidations, 1U);
  EXPECT_EQ(counters.evictions, 0U);
  EXPECT_EQ(counters.regions, 1U);
  EXPECT_EQ(counters.bytes, 3 * kPage);
}

}  // namespace
}  // namespace fauxnic::rma
