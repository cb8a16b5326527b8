#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include <fauxnic/testing.h>

#include "tests/support/verbs_matchers.h"

namespace fauxnic::test {

// The harness's fixture. It keeps real time, as `fauxnic run` does, unless TEST_CLOCK is `virtual`.
class VerbsTest : public testing::FabricTest {
 public:
  using Settings = std::vector<std::string>;

  static std::string CapturePath();
  static pid_t FabricPid();

 protected:
  // Three hosts, whose limits are small enough to reach quickly.
  VerbsTest();
  // These give two hosts with the settings or options, and a capture.
  explicit VerbsTest(const Settings& settings);
  void RestartWith(const Settings& settings);
  ~VerbsTest() override;
};

// A test with a connected pair of RC queue pairs.
class PairTest : public VerbsTest, public ConnectedPair {
 protected:
  using VerbsTest::VerbsTest;
};

}  // namespace fauxnic::test
