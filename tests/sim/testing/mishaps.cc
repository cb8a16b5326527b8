// Tests that go wrong on purpose, for harness.sh.

#include <csignal>

#include <fauxnic/testing.h>

namespace fauxnic::testing {
namespace {

class Mishap : public FabricTest {
 protected:
  Completion SendToNoReceive() {
    auto [client, server] = Connect({.rnr_retry = 0});
    client.Send(Pattern(8));
    return client.NextCompletion();
  }
};

TEST_F(Mishap, None) {
  Restart({.arguments = {"--quiet"}});
  EXPECT_THAT(SendToNoReceive(), HasStatus(IBV_WC_RNR_RETRY_EXC_ERR));
}

TEST_F(Mishap, Failure) { EXPECT_THAT(SendToNoReceive(), Succeeded()); }

TEST_F(Mishap, Crash) {
  SendToNoReceive();
  (void)std::raise(SIGKILL);
}

TEST_F(Mishap, BadOption) { Restart({.arguments = {"--set=nic.colour=red"}}); }

TEST_F(Mishap, NoTraffic) { Restart({.arguments = {"--require-traffic"}}); }

class MishapInConstructor : public FabricTest {
 protected:
  Host nowhere = host(5);
};

TEST_F(MishapInConstructor, Exception) { FAIL() << "the body ran"; }

}  // namespace
}  // namespace fauxnic::testing
