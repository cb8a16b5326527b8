// Peers that are missing, slow or killed, and datagrams that are lost.

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "tests/support/child_process.h"
#include "tests/support/cm_fixture.h"

namespace fauxnic::test {
namespace {

using cm::Kind;
using stepped_fabric::Lose;
using stepped_fabric::Skip;
using stepped_fabric::TakeDatagrams;

ChildProcess RpingFromHost1(const Id& listener) {
  const std::string port = std::to_string(PortOf(listener));
  return ChildProcess([&](ChildProcess& /*parent*/) {
    setenv("FAUXNIC_HOST", "1", 1);
    Require(execlp("rping", "rping", "-c", "-a", kHere, "-p", port.c_str(), nullptr) == 0, "rping");
  });
}

TEST_F(RdmaCm, DestroyingAListenerRejectsItsUnreadRequests) {
  CmPair pair;
  pair.SendRequest();
  ASSERT_EQ(TakeDatagrams(), "REQ");
  pair.listener.reset();
  EXPECT_FALSE(pair.passive.has_event());
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_REJECTED).status, kConsumerReject);
}

TEST_F(RdmaCm, AMissingListenerIsARejection) {
  const CmChannel events;
  const Id id = events.IdTowards("127.0.0.2", 7471);
  ASSERT_EQ(Connect(id), 0);
  EXPECT_EQ(events.Next(RDMA_CM_EVENT_REJECTED).status, kNoSuchService);

  const Id datagrams = events.IdTowards("127.0.0.2", 7471, RDMA_PS_UDP);
  ASSERT_EQ(Connect(datagrams), 0);
  EXPECT_EQ(events.Next(RDMA_CM_EVENT_UNREACHABLE).status, 1);
}

TEST_F(RdmaCm, ASilentHostIsUnreachableAfterSixteenTries) {
  const CmPair pair;
  Lose(Kind::kRequest, 100);
  pair.SendRequest();
  Skip(75s);
  EXPECT_FALSE(pair.active.has_event());
  Skip(kOneRetry);
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_UNREACHABLE).status, -ETIMEDOUT);
  EXPECT_EQ(std::ranges::count(TakeDatagrams(), 'Q'), 16);
}

TEST_F(RdmaCm, AKilledPeerDisconnects) {
  CmPair pair;
  ChildProcess peer = RpingFromHost1(pair.listener);
  pair.TakeRequest();
  EXPECT_EQ(IpOf(rdma_get_peer_addr(pair.server.get())), "127.0.0.2");
  pair.SendReply();
  pair.passive.Next(RDMA_CM_EVENT_ESTABLISHED);
  peer.Signal(SIGKILL);
  EXPECT_EQ(pair.passive.Next(RDMA_CM_EVENT_DISCONNECTED).status, 0);
}

TEST_F(RdmaCm, APeerKilledWhileConnectingCannotBeAccepted) {
  CmPair pair;
  ChildProcess peer = RpingFromHost1(pair.listener);
  pair.TakeRequest();
  peer.Signal(SIGKILL);
  peer.Wait();
  EXPECT_EQ(TakeDatagrams(), "REQ REJ");
  EXPECT_EQ(ErrnoOf(rdma_accept(pair.server.get(), nullptr)), EINVAL);
}

TEST_F(RdmaCm, APeerKilledBeforeItConfirmsRejectsTheReply) {
  CmPair pair;
  ChildProcess peer = RpingFromHost1(pair.listener);
  pair.TakeRequest();
  Lose(Kind::kReply);
  pair.SendReply();
  peer.Signal(SIGKILL);
  EXPECT_EQ(pair.passive.Next(RDMA_CM_EVENT_REJECTED).status, 4) << "the peer gave up";
}

TEST_F(RdmaCm, ARequestForAConnectedQueuePairIsStaleAndEndsItsConnection) {
  CmPair pair;
  pair.Establish();
  const Id again = pair.active.NewId();
  pair.active.FindRoute(again, kHere, PortOf(pair.listener));
  rdma_conn_param parameters{};
  parameters.qp_num = pair.client->qp->qp_num;
  ASSERT_EQ(rdma_connect(again.get(), &parameters), 0);
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_REJECTED).status, kStaleConnection);
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_DISCONNECTED).id, pair.client.get());
  ASSERT_EQ(rdma_disconnect(pair.client.get()), 0);
  pair.passive.Next(RDMA_CM_EVENT_DISCONNECTED);

  const Id afterwards = pair.active.NewId();
  pair.active.FindRoute(afterwards, kHere, PortOf(pair.listener));
  ASSERT_EQ(rdma_connect(afterwards.get(), &parameters), 0);
  EXPECT_EQ(pair.TakeRequest().param.conn.qp_num, parameters.qp_num);
}

TEST_F(RdmaCm, AReplyWithAConnectedQueuePairIsStaleAndEndsItsConnection) {
  CmPair pair;
  pair.Establish();
  const Id second = pair.active.IdTowards(kHere, PortOf(pair.listener));
  ASSERT_EQ(Connect(second), 0);
  const Id again(pair.passive.Next(RDMA_CM_EVENT_CONNECT_REQUEST).id);
  rdma_conn_param parameters{};
  parameters.qp_num = pair.server->qp->qp_num;
  ASSERT_EQ(rdma_accept(again.get(), &parameters), 0);
  EXPECT_EQ(pair.passive.Next(RDMA_CM_EVENT_REJECTED).status, kStaleConnection);
  EXPECT_EQ(pair.passive.Next(RDMA_CM_EVENT_DISCONNECTED).id, pair.server.get());
  EXPECT_FALSE(pair.active.has_event());
}

TEST_F(RdmaCm, SurvivesTheLossOfEachMessageOfAConnection) {
  CmPair pair;
  for (const Kind kind : {Kind::kRequest, Kind::kReply, Kind::kReady}) Lose(kind);
  pair.SendRequest();
  Skip(kOneRetry);
  pair.TakeRequest();
  pair.SendReply();
  EXPECT_EQ(TakeDatagrams(), "REQ(lost) REQ REP(lost)");
  Skip(4400ms);
  pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(TakeDatagrams(), "REP RTU(lost)");
  EXPECT_FALSE(pair.passive.has_event());
  Skip(kOneRetry);
  pair.passive.Next(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(TakeDatagrams(), "REP RTU");
  EXPECT_EQ(Carry(pair.client, pair.server, "at last"), "at last");
}

TEST_F(RdmaCm, SurvivesTheLossOfEachMessageOfADisconnection) {
  CmPair pair;
  pair.Establish();
  for (const Kind kind : {Kind::kDisconnect, Kind::kDisconnectReply}) Lose(kind);
  ASSERT_EQ(rdma_disconnect(pair.client.get()), 0);
  Skip(kOneRetry);
  pair.passive.Next(RDMA_CM_EVENT_DISCONNECTED);
  pair.server.reset();
  Skip(kOneRetry);
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_DISCONNECTED).status, 0);
  EXPECT_EQ(TakeDatagrams(), "REQ REP RTU DREQ(lost) DREQ DREP(lost) DREQ DREP");
}

TEST_F(RdmaCm, AnUnansweredDisconnectionEndsAllTheSame) {
  CmPair pair;
  pair.Establish();
  ASSERT_EQ(rdma_disconnect(pair.client.get()), 0);
  Skip(80s);
  EXPECT_EQ(pair.active.Next(RDMA_CM_EVENT_DISCONNECTED).status, -ETIMEDOUT);
  pair.active.Next(RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

TEST_F(RdmaCm, ASlowProgramAsksForMoreTime) {
  CmPair pair;
  Lose(Kind::kReceipt);
  pair.SendRequest();
  pair.TakeRequest();
  Skip(60s);
  EXPECT_EQ(TakeDatagrams(), "REQ REQ MRA(lost) REQ MRA");
  pair.SendReply();
  Skip(60s);
  EXPECT_EQ(TakeDatagrams(), "REP REP MRA");
  pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);
  pair.passive.Next(RDMA_CM_EVENT_ESTABLISHED);
}

TEST_F(RdmaCm, ALostRejectionBringsTheRequestAgain) {
  CmPair pair;
  Lose(Kind::kReject);
  pair.SendRequest();
  for (int i = 0; i < 2; ++i) {
    pair.TakeRequest();
    ASSERT_EQ(rdma_reject(pair.server.get(), nullptr, 0), 0);
    Skip(kOneRetry);
  }
  pair.active.Next(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(TakeDatagrams(), "REQ REJ(lost) REQ REJ");
}

TEST_F(RdmaCm, NotifyStandsInForALostConfirmation) {
  CmPair pair;
  Lose(Kind::kReady);
  pair.SendRequest();
  pair.TakeRequest();
  pair.SendReply();
  pair.active.Next(RDMA_CM_EVENT_ESTABLISHED);
  ASSERT_EQ(rdma_notify(pair.server.get(), IBV_EVENT_COMM_EST), 0);
  pair.passive.Next(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(ErrnoOf(rdma_notify(pair.server.get(), IBV_EVENT_COMM_EST)), EISCONN);
}

TEST_F(RdmaCm, ARequestBeyondTheBacklogWaitsForItsRetry) {
  CmPair pair;
  pair.listener = pair.passive.Listen(kHere, RDMA_PS_TCP, 1);
  const Id first = pair.active.IdTowards(kHere, PortOf(pair.listener));
  const Id second = pair.active.IdTowards(kHere, PortOf(pair.listener));
  ASSERT_EQ(Connect(first, "1") + Connect(second, "2"), 0);
  EXPECT_EQ(TakeDatagrams(), "REQ REQ");
  EXPECT_EQ(pair.TakeRequest().data[0], '1');
  EXPECT_FALSE(pair.passive.has_event());
  Skip(kOneRetry);
  EXPECT_EQ(pair.TakeRequest().data[0], '2');
}

}  // namespace
}  // namespace fauxnic::test
