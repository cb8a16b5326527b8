// In the slow tier: fauxnic run --hosts 2 -- build/tests/limit_tests

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>

#include "tests/support/cm_peer.h"
#include "verbs_shim/channel/client.h"

namespace fauxnic::test {
namespace {

struct Usage {
  int64_t kilobytes = 0;
  int64_t descriptors = 0;
};

// By the time that it answers a new connection, the fabric has seen the earlier ones end.
Usage UsageOfTheFabric() {
  channel::Client client;
  Require(client.Open(std::getenv(channel::kSocketVariable), 0) == 0, "reaching the fabric");
  const auto folder = std::filesystem::path("/proc") / std::to_string(client.fabric_pid());
  Usage usage = {.descriptors =
                     std::distance(std::filesystem::directory_iterator(folder / "fd"), {})};
  std::ifstream status(folder / "status");
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> usage.kilobytes;
  }
  return usage;
}

void Cycle(int times) {
  for (int i = 0; i < times; ++i) {
    CmPair pair;
    pair.Establish();
    pair.Disconnect();
  }
}

TEST(Limits, TenThousandConnectionsLeaveTheFabricAsItWas) {
  setenv(channel::kHostVariable, "0", 1);
  Cycle(2500);  // Fills the record of the last 4,096 destroyed QPs, which explanations draw on.
  const Usage before = UsageOfTheFabric();
  Cycle(10'000);
  const Usage after = UsageOfTheFabric();
  EXPECT_EQ(after.descriptors, before.descriptors);
  EXPECT_GT(before.kilobytes, 0);
  EXPECT_LT(after.kilobytes - before.kilobytes, 256) << "from " << before.kilobytes;
  RecordProperty("growth_kilobytes", std::to_string(after.kilobytes - before.kilobytes));
}

}  // namespace
}  // namespace fauxnic::test
