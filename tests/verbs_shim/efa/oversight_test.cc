// What the checker and the explanations say of a program on EFA.

#include <string>

#include <gtest/gtest-spi.h>

#include "tests/verbs_shim/efa/endpoint.h"

namespace fauxnic::test::efa {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class EfaOversight : public EfaTest {
 protected:
  // What a checked run of `program(client, server, target)` writes on standard error.
  std::string Checked(auto program) {
    ::testing::internal::CaptureStderr();
    Restart({.arguments = {"--set=nic.profile=efa", "--check"}, .trace = false});
    {
      Endpoint client({.host = 0});
      Endpoint server({.host = 1});
      server.Meet(client);
      program(client, server, client.Meet(server));
    }
    ::testing::TestPartResultArray objections;
    {
      const ::testing::ScopedFakeTestPartResultReporter expected(&objections);
      Restart({.trace = false});
    }
    return ::testing::internal::GetCapturedStderr();
  }
};

TEST_F(EfaOversight, BuffersThatAreReusedAsTheyCompleteOutOfOrderDrawNothing) {
  EXPECT_EQ(Checked([](Endpoint& client, Endpoint& server, const Target& target) {
              ASSERT_EQ(client.Send(0, target, {client.Segment(0, 8)}), 0);
              for (uint64_t id = 1; id < 200; ++id) {
                ASSERT_EQ(client.Read(id, target, client.Segment(100, 8), server.mr->rkey,
                                      server.address(id)),
                          0);
                ASSERT_THAT(client.Next(), Ended(id));
                ++client.memory[100];
              }
              ASSERT_EQ(server.Receive(1, {server.Segment(0, 8)}), 0);
              EXPECT_THAT(client.Next(), Ended(0));
              EXPECT_THAT(server.Next(), Ended(1));
            }),
            "");
}

// On RC, the later completion would have vouched for the send.
TEST_F(EfaOversight, ABufferThatChangesAfterOnlyALaterCompletionIsReported) {
  EXPECT_THAT(
      Checked([](Endpoint& client, Endpoint& server, const Target& target) {
        ASSERT_EQ(client.Send(41, target, {client.Segment(0, 8)}), 0);
        ASSERT_EQ(client.Read(42, target, client.Segment(8, 8), server.mr->rkey, server.address()),
                  0);
        ASSERT_THAT(client.Next(), Ended(42));
        ++client.memory[0];
        ASSERT_EQ(server.Receive(1, {server.Segment(100, 8)}), 0);
        EXPECT_THAT(client.Next(), Ended(41));
      }),
      AllOf(HasSubstr("buffer-changed"), HasSubstr("the buffer of send 41 of QP"),
            Not(HasSubstr("read 42"))));
}

TEST_F(EfaOversight, ReceivesThatShareBytesAreReported) {
  EXPECT_THAT(Checked([](Endpoint& /*client*/, Endpoint& server, const Target& /*target*/) {
                ASSERT_EQ(server.Receive(7, {server.Segment(0, 8), server.Segment(50, 8)}), 0);
                ASSERT_EQ(server.Receive(8, {server.Segment(54, 8)}), 0);
              }),
              ContainsRegex("receive 8 of QP .* while receive 7 of QP"));
}

TEST_F(EfaOversight, AFailedRequestIsExplainedUnderTheProgramsOwnId) {
  EXPECT_THAT(Checked([](Endpoint& client, Endpoint& server, const Target& target) {
                ASSERT_EQ(client.Read(123'456, target, client.Segment(0, 8), server.mr->rkey + 1,
                                      server.address()),
                          0);
                EXPECT_THAT(client.Next(), Ended(123'456, Status::kRemoteBadAddress));
              }),
              AllOf(HasSubstr("work request 123456 failed"), HasSubstr("rkey")));
}

}  // namespace
}  // namespace fauxnic::test::efa
