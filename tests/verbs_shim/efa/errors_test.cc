// Each of EFA's vendor codes. An error fails one request, writes nothing, and leaves the QP
// working.

#include <algorithm>
#include <array>
#include <set>
#include <string>

#include "tests/verbs_shim/efa/endpoint.h"
#include "verbs_shim/channel/efa.h"

namespace fauxnic::test::efa {
namespace {

class SrdError : public EfaPairTest {
 protected:
  SrdError() : EfaPairTest({"nic.channel.give_up_after=50ms"}) {}

  // Of the client's request 1, whose post has given `posted`.
  void ExpectFailure(int posted, Status code) {
    ASSERT_EQ(posted, 0);
    const Outcome outcome = client.Next();
    EXPECT_THAT(outcome, Ended(1, code));
    EXPECT_NE(outcome.status, IBV_WC_SUCCESS);
    EXPECT_EQ(client.memory, Pattern(client.memory.size(), 0));
    EXPECT_EQ(server.memory, Pattern(server.memory.size(), 1));
  }

  void TearDown() override { ExpectStillWorking(); }

  int SendTo(const Target& target) { return client.Send(1, target, {client.Segment(0, 100)}); }
  int ReadWith(uint32_t key, size_t offset = 0) {
    return client.Read(1, to_server, client.Segment(0, 100), key, server.address(offset));
  }
};

// libefa can't be given a handle that is freed, so this one is another domain's.
TEST_F(SrdError, AnAddressHandleThatItsDomainLacks) {
  Endpoint other({.host = 0});
  other.AddressOf(other.gid());
  ExpectFailure(SendTo(other.Meet(server)), Status::kInvalidAddressHandle);
}

TEST_F(SrdError, AStaleLocalKey) {
  ibv_sge segment = client.Segment(0, 100);
  segment.lkey = Own(ibv_reg_mr(client.pd.get(), client.memory.data(), 100, 0))->lkey;
  ExpectFailure(client.Send(1, to_server, {segment}), Status::kInvalidLocalKey);
}

TEST_F(SrdError, ALocalRangeBeyondItsRegion) {
  ExpectFailure(client.Send(1, to_server, {client.Segment(client.memory.size() - 99, 100)}),
                Status::kInvalidLocalKey);
}

TEST_F(SrdError, ASendLongerThanThePortAllows) {
  const Endpoint ready({.host = 1});
  ASSERT_EQ(ready.Receive(2, {ready.Segment(0, 20'000)}), 0);
  ibv_port_attr port{};
  ASSERT_EQ(ibv_query_port(client.context.get(), 1, &port), 0);
  ExpectFailure(
      client.Send(1, {to_server.ah, ready.qp->qp_num}, {client.Segment(0, port.max_msg_sz + 1)}),
      Status::kBadLength);
  EXPECT_FALSE(ready.Poll());
  EXPECT_EQ(ready.memory, server.memory);
}

TEST_F(SrdError, AReadLongerThanTheDeviceAllows) {
  ExpectFailure(client.Read(1, to_server, client.Segment(0, channel::efa::kMaxRdmaSize + 1),
                            server.mr->rkey, server.address()),
                Status::kBadLength);
}

TEST_F(SrdError, AStaleRemoteKey) {
  const uint32_t key =
      Own(ibv_reg_mr(server.pd.get(), server.memory.data(), 100, int{IBV_ACCESS_REMOTE_READ}))
          ->rkey;
  ExpectFailure(ReadWith(key), Status::kRemoteBadAddress);
}

TEST_F(SrdError, ARegionWithoutTheRight) {
  const auto closed = Own(ibv_reg_mr(server.pd.get(), server.memory.data(), 100, 0));
  ExpectFailure(ReadWith(closed->rkey), Status::kRemoteBadAddress);
}

TEST_F(SrdError, ARemoteRangeBeyondItsRegion) {
  ExpectFailure(ReadWith(server.mr->rkey, server.memory.size() - 99), Status::kRemoteBadAddress);
}

TEST_F(SrdError, ADestroyedTarget) {
  const uint32_t number = Endpoint({.host = 1}).qp->qp_num;
  ExpectFailure(SendTo({to_server.ah, number}), Status::kRemoteBadQp);
}

TEST_F(SrdError, ATargetInTheErrorStateWhoseReceivesAreFlushed) {
  const Endpoint broken({.host = 1});
  ASSERT_EQ(broken.Receive(2, {broken.Segment(0, 100)}), 0);
  ASSERT_EQ(broken.MoveTo(IBV_QPS_ERR), 0);
  const Outcome flush = broken.Next();
  EXPECT_THAT(flush, Ended(2, Status::kFlushed));
  EXPECT_EQ(flush.status, IBV_WC_WR_FLUSH_ERR);
  ExpectFailure(SendTo({to_server.ah, broken.qp->qp_num}), Status::kRemoteBadQp);
}

TEST_F(SrdError, AWrongQueueKey) {
  const Endpoint ready({.host = 1});
  ASSERT_EQ(ready.Receive(2, {ready.Segment(0, 100)}), 0);
  ExpectFailure(SendTo({to_server.ah, ready.qp->qp_num, kQueueKey + 1}), Status::kRemoteBadQp);
  EXPECT_FALSE(ready.Poll());
  EXPECT_EQ(ready.memory, server.memory);
}

TEST_F(SrdError, ATargetOfTheOtherType) {
  const Endpoint datagram({.host = 1, .type = IBV_QPT_UD});
  ASSERT_EQ(datagram.Receive(2, {datagram.Segment(0, 200)}), 0);
  ExpectFailure(SendTo({to_server.ah, datagram.qp->qp_num}), Status::kRemoteBadQp);
  EXPECT_EQ(datagram.memory, server.memory);
}

TEST_F(SrdError, NoReceiveOnceTheRetriesRunOut) {
  client.options.rnr_retry = 2;
  ASSERT_EQ(client.MoveTo(IBV_QPS_RESET), 0);
  client.Start();
  ExpectFailure(SendTo(to_server), Status::kRemoteNotReady);
  EXPECT_EQ(host(1).counters().rnr_naks_sent, 3);
}

TEST_F(SrdError, AReceiveThatIsTooShort) {
  ASSERT_EQ(server.Receive(2, {server.Segment(0, 99)}), 0);
  ExpectFailure(SendTo(to_server), Status::kRemoteBadLength);
  EXPECT_THAT(server.Next(), Ended(2, Status::kBadLength));
}

TEST_F(SrdError, AReceiveWithABadKey) {
  ibv_sge buffer = server.Segment(0, 100);
  ++buffer.lkey;
  ASSERT_EQ(server.Receive(2, {buffer}), 0);
  ExpectFailure(SendTo(to_server), Status::kRemoteAbort);
  EXPECT_THAT(server.Next(), Ended(2, Status::kInvalidLocalKey));
}

TEST_F(SrdError, APeerThatFallsSilent) {
  ExpectStillWorking();
  std::ranges::copy(Pattern(server.memory.size(), 1), server.memory.data());
  AddFault("partition:host=1");
  ExpectFailure(SendTo(to_server), Status::kUnresponsive);
  ClearFaults();
}

TEST_F(SrdError, APeerThatHasNeverAnswered) {
  AddFault("partition:host=1");
  ExpectFailure(SendTo(to_server), Status::kUnreachable);
  ClearFaults();
}

TEST_F(SrdError, AReadFromAPeerWithNoHandleForUs) {
  server.addresses.clear();
  ExpectFailure(ReadWith(server.mr->rkey), Status::kRemoteUnknownPeer);
}

TEST_F(SrdError, AFaultGivesAStatusOrAnyCode) {
  AddFault("fail-send:count=1");
  ExpectFailure(SendTo(to_server), Status::kInternalError);
  AddFault("fail-send:count=1,status=BAD_RESP_ERR");
  ExpectFailure(SendTo(to_server), Status::kRemoteBadStatus);
  AddFault("fail-send:count=1,vendor_err=18");
  ExpectFailure(SendTo(to_server), Status{18});
}

TEST_F(SrdError, AFailedCallDoesNothing) {
  AddFault("fail-call:verb=post_send,count=1,errno=EAGAIN");
  EXPECT_EQ(SendTo(to_server), EAGAIN);
  AddFault("fail-call:verb=post_recv,count=1");
  EXPECT_EQ(server.Receive(2, {server.Segment(500, 100)}), ENOMEM);
  AddFault("fail-call:verb=destroy_qp,count=1,errno=EBUSY");
  EXPECT_EQ(ibv_destroy_qp(client.qp.get()), EBUSY);
}

TEST_F(SrdError, AFailedPollLeavesItsCompletion) {
  AddFault("fail-poll:count=1,errno=EFAULT");
  ASSERT_EQ(ReadWith(server.mr->rkey), 0);
  ibv_wc wc{};
  int result = 0;
  ASSERT_TRUE(RunUntil([&] { return (result = ibv_poll_cq(client.cq.get(), 1, &wc)) != 0; }));
  EXPECT_EQ(result, -EFAULT);
  EXPECT_THAT(client.Next(), Ended(1));
}

TEST_F(SrdError, ACqThatOverrunsSaysSo) {
  Endpoint small({.host = 0, .cq_depth = 2});
  const Target target = small.Meet(server);
  for (uint64_t id = 0; id < 3; ++id) {
    ASSERT_EQ(small.Read(id, target, small.Segment(id, 1), server.mr->rkey, server.address()), 0);
  }
  ibv_async_event event{};
  ASSERT_EQ(ibv_get_async_event(small.context.get(), &event), 0);
  EXPECT_EQ(event.event_type, IBV_EVENT_CQ_ERR);
  ibv_ack_async_event(&event);
  std::array<ibv_wc, 3> completions{};
  EXPECT_EQ(ibv_poll_cq(small.cq.get(), 3, completions.data()), 2);
  EXPECT_EQ(ibv_poll_cq(small.cq.get(), 3, completions.data()), -EOVERFLOW);
}

TEST_F(SrdError, AQpThatAFaultBreaksFlushesWhatIsPostedLater) {
  Endpoint victim({.host = 0});
  const Target target = victim.Meet(server);
  AddFault("qp-error:host=0,qp=" + std::to_string(victim.qp->qp_num));
  ibv_async_event event{};
  ASSERT_EQ(ibv_get_async_event(victim.context.get(), &event), 0);
  EXPECT_EQ(event.event_type, IBV_EVENT_QP_FATAL);
  EXPECT_EQ(event.element.qp, victim.qp.get());
  ibv_ack_async_event(&event);
  ASSERT_EQ(victim.Send(1, target, {victim.Segment(0, 8)}), 0);
  EXPECT_THAT(victim.Next(), Ended(1, Status::kFlushed));
  ASSERT_EQ(victim.Receive(2, {victim.Segment(0, 8)}), 0);
  EXPECT_THAT(victim.Next(), Ended(2, Status::kFlushed));
  EXPECT_EQ(victim.state(), IBV_QPS_ERR);
}

using EfaDevice = EfaPairTest;

TEST_F(EfaDevice, ACrashFlushesRequestsAndLetsAllBeFreed) {
  ASSERT_EQ(client.Receive(1, {client.Segment(0, 8)}), 0);
  AddFault("fatal:host=0");
  EXPECT_THAT(client.Next(), Ended(1, Status::kFlushed));
  EXPECT_EQ(Refusal(ibv_alloc_pd(client.context.get())), EIO);
  EXPECT_EQ(ibv_destroy_qp(client.qp.release()), 0);
  EXPECT_EQ(ibv_destroy_cq(client.cq.release()), 0);
  EXPECT_EQ(Endpoint({.host = 0}).state(), IBV_QPS_RTS);
}

TEST_F(EfaDevice, NoQpNumberIsGivenTwiceModuloLibefasTable) {
  ibv_device_attr device{};
  ASSERT_EQ(ibv_query_device(client.context.get(), &device), 0);
  ibv_qp_init_attr attributes{};
  attributes.send_cq = attributes.recv_cq = client.cq.get();
  attributes.cap = {1, 1, 1, 1, 0};
  attributes.qp_type = IBV_QPT_UD;
  std::vector<Owned<ibv_qp>> qps;
  std::set<uint32_t> places = {client.qp->qp_num % device.max_qp};
  while (ibv_qp* const qp = ibv_create_qp(client.pd.get(), &attributes)) {
    places.insert(qps.emplace_back(qp)->qp_num % device.max_qp);
  }
  EXPECT_EQ(errno, ENOMEM);
  EXPECT_EQ(places.size(), device.max_qp);
  ExpectStillWorking();
}

TEST_F(SrdError, WhatEfaLacksIsRefused) {
  ibv_pd* const pd = client.pd.get();
  for (const int access : {IBV_ACCESS_REMOTE_ATOMIC, IBV_ACCESS_ON_DEMAND, IBV_ACCESS_MW_BIND}) {
    EXPECT_EQ(Refusal(ibv_reg_mr(pd, client.memory.data(), 8, IBV_ACCESS_LOCAL_WRITE | access)),
              EOPNOTSUPP);
  }
  ibv_qp_init_attr attributes{};
  attributes.send_cq = attributes.recv_cq = client.cq.get();
  attributes.cap = {1, 1, 1, 1, abi::efa::kMaxInline + 1};
  attributes.qp_type = IBV_QPT_RC;
  EXPECT_EQ(Refusal(ibv_create_qp(pd, &attributes)), EOPNOTSUPP);
  attributes.qp_type = IBV_QPT_UD;
  EXPECT_EQ(Refusal(ibv_create_qp(pd, &attributes)), EINVAL);
  EXPECT_EQ(Refusal(ibv_create_cq(pd->context, 1 << 16, nullptr, nullptr, 0)), EINVAL);
  EXPECT_EQ(client.MoveTo(IBV_QPS_INIT), EINVAL);
  EXPECT_EQ(ibv_dealloc_pd(pd), EBUSY);
}

}  // namespace
}  // namespace fauxnic::test::efa
