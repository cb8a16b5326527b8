#include "nic_model/pacing/rate_table.h"

#include <gtest/gtest.h>

namespace fauxnic {
namespace {

constexpr RateLimit kSlow = {.rate = Rate::Gbps(1)};
constexpr RateLimit kFast = {.rate = Rate::Gbps(10)};

TEST(RateTable, EqualLimitsShareAnEntryUntilItsLastReferenceGoes) {
  RateTable table(1, Rate::Gbps(100));
  RateTable::Reference first = table.Share(kSlow).value();
  RateTable::Reference second = table.Share(kSlow).value();
  EXPECT_EQ(first, second);
  first.reset();
  EXPECT_TRUE(absl::IsResourceExhausted(table.Share(kFast).status()));
  second.reset();
  EXPECT_EQ(table.Share(kFast).value()->index, 1);
}

TEST(RateTable, NobodyJoinsADedicatedEntryAndItJoinsNone) {
  RateTable table(3, Rate::Gbps(100));
  const auto dedicated = table.Dedicate(kSlow).value();
  const auto shared = table.Share(kSlow).value();
  const auto another = table.Dedicate(kSlow).value();
  EXPECT_EQ(dedicated->index, 1);
  EXPECT_EQ(shared->index, 2);
  EXPECT_EQ(another->index, 3);
  EXPECT_TRUE(absl::IsResourceExhausted(table.Dedicate(kSlow).status()));
  EXPECT_EQ(table.Share(kSlow).value(), shared);
}

TEST(RateTable, ABurstMakesALimitDifferentAndTheLowestFreeIndexIsTaken) {
  RateTable table(3, Rate::Gbps(100));
  auto plain = table.Share(kSlow).value();
  const auto bursty = table.Share({.rate = kSlow.rate, .burst = 1}).value();
  EXPECT_EQ(bursty->index, 2);
  plain.reset();
  EXPECT_EQ(table.Share(kFast).value()->index, 1);
}

TEST(RateTable, RefusesWhatItCannotHold) {
  RateTable table(3, Rate::Gbps(5));
  EXPECT_TRUE(absl::IsInvalidArgument(table.Share({}).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(table.Share(kFast).status()));
  EXPECT_TRUE(absl::IsUnimplemented(RateTable(3, std::nullopt).Share(kSlow).status()));
}

}  // namespace
}  // namespace fauxnic
