#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/model_rig.h"

namespace fauxnic::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using enum Operation;
using enum WorkStatus;

template <Service Kind>
class UnreliablePair : public ::testing::Test, public ModelRig {
 protected:
  UnreliablePair() { Connect(client, server); }

  ModelPeer& client = AddPeer(0, Kind);
  ModelPeer& server = AddPeer(1, Kind);
};

using Unreliable = UnreliablePair<Service::kUnreliable>;
using Datagram = UnreliablePair<Service::kDatagram>;

TEST_F(Unreliable, AMessageWithALostPacketVanishesAndTheNextTakesItsReceive) {
  Afflict(0, 101, {.lost = true});
  server.PostReceive({server.At(0, 4096)});
  client.Post(client.Request(kSend, server, 3000));
  client.Post(client.Request(kSend, server, 2000, 8192));
  RunToRest();
  EXPECT_THAT(client.SendStatuses(), ElementsAre(kSuccess, kSuccess));
  ASSERT_THAT(server.completed.receives, SizeIs(1));
  EXPECT_EQ(server.completed.receives[0].detail.length, 2000);
  EXPECT_TRUE(server.Bytes(0, 2000) == client.Bytes(8192, 2000));
  EXPECT_THAT(SentBy(1), IsEmpty());
}

TEST_F(Unreliable, AForbiddenWriteOrAnUnexpectedSendIsDroppedInSilence) {
  const auto before = server.memory.bytes;
  SendRequest write = client.Request(kWrite, server, 64);
  ++write.remote_key;
  client.Post(write);
  client.Post(client.Request(kSend, server, 64));
  RunToRest();
  EXPECT_THAT(drops, ElementsAre(DropReason::kRefused, DropReason::kNoReceive));
  EXPECT_TRUE(server.memory.bytes == before);
  EXPECT_EQ(server.qp.state(), QpState::kReadyToSend);
}

TEST_F(Datagram, AWrongQueueKeyIsDroppedAndCounted) {
  server.PostReceive({server.At(0, 4096)});
  SendRequest request = client.Request(kSend, server, 64);
  ++request.datagram.queue_key;
  client.Post(request);
  RunToRest();
  EXPECT_THAT(server.completed.receives, IsEmpty());
  EXPECT_EQ(server.nic.totals().queue_key_violations, 1);
}

TEST_F(Datagram, AQueueKeyWithItsTopBitSetMeansTheSendersOwn) {
  server.PostReceive({server.At(0, 4096)});
  SendRequest request = client.Request(kSend, server, 64);
  request.datagram.queue_key = 0x80001234;
  client.Post(request);
  RunToRest();
  EXPECT_THAT(server.completed.receives, SizeIs(1));
}

TEST_F(Datagram, NeverReachesAQueuePairOfAnotherService) {
  ModelPeer& reliable = AddPeer(1);
  Connect(AddPeer(0), reliable);
  reliable.PostReceive({reliable.At(0, 4096)});
  client.Post(client.Request(kSend, reliable, 64));
  RunToRest();
  EXPECT_THAT(drops, ElementsAre(DropReason::kWrongService));
}

}  // namespace
}  // namespace fauxnic::test
