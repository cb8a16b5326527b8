// What --check and the explanations make of URMA's queues.

#include <functional>

#include <gtest/gtest-spi.h>

#include "tests/verbs_shim/urma/rig.h"

namespace fauxnic::test::urma {
namespace {

class UrmaChecking : public UrmaTest {
 protected:
  // Gives what a checked fabric says of `body`.
  std::string Findings(const SideOptions& options, const std::function<void(Side&, Side&)>& body) {
    ::testing::internal::CaptureStderr();
    testing::FabricOptions checked = With({"--check"});
    checked.trace = false;
    Restart(checked);
    {
      auto [client, server] = Pair(options);
      body(client, server);
    }
    // A finding fails the run, and so would fail this test.
    ::testing::TestPartResultArray objections;
    {
      const ::testing::ScopedFakeTestPartResultReporter intercept(&objections);
      Restart(With());
    }
    return ::testing::internal::GetCapturedStderr();
  }
};

TEST_F(UrmaChecking, ALaterRecordDoesNotReleaseTheBufferOfARequestInFlight) {
  const auto change_after = [&](size_t records) {
    return Findings({.outorder_comp = true}, [&](Side& client, Side& server) {
      client.Post({&client.Make(URMA_OPC_SEND, 8), &client.Make(URMA_OPC_WRITE, 8, 100)});
      EXPECT_THAT(client.Next(), Done(2));
      server.Receive(8);
      client.Next(records);
      ++client.memory[0];
      ++client.memory[100];
      client.Next(1 - records);
    });
  };
  const std::string early = change_after(0);
  EXPECT_THAT(early, ::testing::ContainsRegex("buffer-changed: .* send 1 of jetty [0-9]"));
  EXPECT_THAT(early, HasSubstr("1 finding"));
  EXPECT_EQ(change_after(1), "");
}

TEST_F(UrmaChecking, AReadMayOvertakeAWriteOfItsBufferUnlessItIsStrong) {
  const auto read_as = [&](urma_place_order_t order) {
    return Findings({}, [&](Side& client, Side& /*server*/) {
      client.Post({&client.Make(URMA_OPC_WRITE, 8).Placed(URMA_RELAX_ORDER).Silent(),
                   &client.Make(URMA_OPC_READ, 8).Placed(order)});
      client.Next();
      client.Fill(Pattern(8));
      client.Do(client.Make(URMA_OPC_WRITE, 8));
    });
  };
  EXPECT_THAT(read_as(URMA_RELAX_ORDER), HasSubstr("check: overlap"));
  EXPECT_EQ(read_as(URMA_STRONG_ORDER), "");
}

TEST_F(UrmaChecking, AQueueFullOfSilentRequestsCanNeverDrain) {
  EXPECT_THAT(Findings({},
                       [](Side& client, Side& /*server*/) {
                         while (client.TryPost(client.Make(URMA_OPC_WRITE, 8).Silent()) == 0) {
                         }
                       }),
              HasSubstr("check: undrainable-queue"));
}

}  // namespace
}  // namespace fauxnic::test::urma
