// The fuzz targets, without libFuzzer.

#include <gtest/gtest.h>

#include "tests/fuzz/files.h"

namespace fauxnic::fuzz {
namespace {

class Fuzzed : public testing::TestWithParam<size_t> {
 protected:
  const Target& target_ = *kTargets[GetParam()];
};

// One that is refused would leave all that lies behind the refusal untried.
TEST_P(Fuzzed, SeedsAreTaken) {
  const std::vector<std::string> seeds = SeedsOf(target_);
  ASSERT_FALSE(seeds.empty());
  for (const std::string& seed : seeds) EXPECT_EQ(target_.run(seed), Fate::kTaken) << seed;
}

TEST_P(Fuzzed, CasesThatWereFoundPass) {
  const std::vector<std::filesystem::path> cases = KeptFiles("cases", target_);
  for (const std::filesystem::path& file : cases) {
    SCOPED_TRACE(file);
    EXPECT_NO_THROW(EXPECT_NE(target_.run(ContentOf(file)), Fate::kLeftAlone));
  }
  EXPECT_EQ(target_.run("\x01 is not an input"), Fate::kRefused);
}

INSTANTIATE_TEST_SUITE_P(, Fuzzed, testing::Range<size_t>(0, kTargets.size()),
                         [](const auto& one) { return std::string(kTargets[one.param]->name); });

}  // namespace
}  // namespace fauxnic::fuzz
