// Faults as a program meets them, added through the harness.

#include <array>
#include <chrono>
#include <stdexcept>

#include <fauxnic/testing.h>
#include <rdma/rdma_cma.h>

#include "tests/support/verbs_peer.h"

namespace fauxnic::test {
namespace {

using namespace std::chrono_literals;
using testing::HasStatus;
using ::testing::HasSubstr;
using testing::Succeeded;
using ::testing::ThrowsMessage;

class Faults : public testing::FabricTest {
 protected:
  // Returns how long it took.
  std::chrono::nanoseconds Write(const ConnectedPair& pair, uint32_t size = 8) {
    const auto start = now();
    EXPECT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, size), 0);
    EXPECT_THAT(pair.client.NextSend(), Succeeded());
    const auto took = now() - start;
    EXPECT_EQ(pair.server.Bytes(0, size), pair.client.Bytes(0, size));
    return took;
  }
};

ibv_event_type NextEventOf(const Peer& peer) {
  return peer.NextEvent().value_or(ibv_async_event{}).event_type;
}

ibv_port_state PortStateOf(const Peer& peer) {
  ibv_port_attr port{};
  EXPECT_EQ(ibv_query_port(peer.context.get(), 1, &port), 0);
  return port.state;
}

TEST_F(Faults, ADroppedPacketCostsOneTimeout) {
  const ConnectedPair pair;
  AddFault("drop:opcode=write,nth=2");
  EXPECT_LT(Write(pair), 100us);
  EXPECT_GT(Write(pair), 4ms);
  EXPECT_LT(Write(pair), 100us);
  EXPECT_EQ(host(0).counters().timeouts, 1);
}

TEST_F(Faults, SelectorsSpareWhatTheyDontName) {
  const ConnectedPair chosen;
  const ConnectedPair spared;
  AddFault("drop:host=0,to=1,at=10ms,for=1s,qp=" + std::to_string(chosen.client.qp->qp_num));
  EXPECT_LT(Write(chosen), 100us);
  AdvanceTime(10ms);
  EXPECT_LT(Write(spared), 100us);
  ASSERT_EQ(chosen.client.Post(IBV_WR_RDMA_WRITE, 8), 0);
  EXPECT_THAT(chosen.client.NextSend(), HasStatus(IBV_WC_RETRY_EXC_ERR));
}

TEST_F(Faults, ACorruptedPacketIsSentAgain) {
  const ConnectedPair pair;
  AddFault("corrupt:opcode=write,nth=3,count=4");
  Write(pair, 60'000);
  EXPECT_GT(host(0).counters().sequence_naks_received, 0);
}

TEST_F(Faults, ADuplicateIsExecutedOnce) {
  ConnectedPair pair;
  pair.server.Word(0) = 0;
  AddFault("duplicate:opcode=atomic");
  ASSERT_EQ(pair.client.Post(IBV_WR_ATOMIC_FETCH_AND_ADD, 8), 0);
  EXPECT_THAT(pair.client.NextSend(), Succeeded());
  pair.RoundTrip();
  EXPECT_EQ(pair.server.Word(0), 1);
  EXPECT_EQ(host(1).counters().duplicate_requests, 1);
}

TEST_F(Faults, ADelayKeepsTheOrderAndAReorderDoesNot) {
  const ConnectedPair pair;
  AddFault("delay:host=0,nth=2,by=200us");
  EXPECT_GT(Write(pair, 20'000), 200us);
  EXPECT_EQ(host(1).counters().out_of_sequence, 0);
  AddFault("reorder:host=0,nth=2");
  Write(pair, 20'000);
  EXPECT_GT(host(1).counters().out_of_sequence, 0);
}

TEST_F(Faults, ALinkThatGoesDownTellsItsHostAndAShortOutageIsSurvived) {
  const ConnectedPair pair;
  AddFault("link-down:host=1,for=10ms");
  const std::optional<ibv_async_event> event = pair.server.NextEvent();
  ASSERT_TRUE(event);
  EXPECT_EQ(event->event_type, IBV_EVENT_PORT_ERR);
  EXPECT_EQ(event->element.port_num, 1);
  EXPECT_EQ(PortStateOf(pair.server), IBV_PORT_DOWN);
  EXPECT_EQ(PortStateOf(pair.client), IBV_PORT_ACTIVE);
  EXPECT_GT(Write(pair), 9ms);
  EXPECT_EQ(NextEventOf(pair.server), IBV_EVENT_PORT_ACTIVE);
  EXPECT_EQ(PortStateOf(pair.server), IBV_PORT_ACTIVE);
}

TEST_F(Faults, ALinkFlapsAsOftenAsAsked) {
  const Peer peer(1);
  AddFault("link-down:host=1,for=1ms,every=5ms,count=3");
  for (int flap = 0; flap < 3; ++flap) {
    EXPECT_EQ(NextEventOf(peer), IBV_EVENT_PORT_ERR);
    EXPECT_EQ(NextEventOf(peer), IBV_EVENT_PORT_ACTIVE);
  }
  EXPECT_FALSE(peer.NextEvent(100ms));
}

TEST_F(Faults, ALinkStaysDownUntilItsLastFaultEnds) {
  const Peer peer(1);
  AddFault("link-down:host=1");
  AddFault("link-down:host=1,for=1ms");
  AdvanceTime(5ms);
  ClearFaults("drop");
  EXPECT_EQ(PortStateOf(peer), IBV_PORT_DOWN);
  ClearFaults();
  EXPECT_EQ(PortStateOf(peer), IBV_PORT_ACTIVE);
}

TEST_F(Faults, APartitionCutsOnlyWhatCrossesItAndRaisesNoEvent) {
  Restart({.hosts = 3});
  auto [inside, also_inside] = Connect({.client_host = 0, .server_host = 1});
  auto [crossing, outside] = Connect({.client_host = 0, .server_host = 2});
  const Peer listener(2);
  AddFault("partition:host=0-1");
  inside.Write(Pattern(8, 1), also_inside.host().Allocate(8));
  crossing.Write(Pattern(8, 1), outside.host().Allocate(8));
  EXPECT_THAT(inside.NextCompletion(), Succeeded());
  EXPECT_THAT(crossing.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
  EXPECT_FALSE(listener.NextEvent(1ms));
}

TEST_F(Faults, APauseStormHoldsTrafficWithoutLosingAny) {
  const ConnectedPair pair;
  AddFault("pause-storm:host=1,for=2ms");
  EXPECT_GT(Write(pair, 60'000), 1900us);
  EXPECT_EQ(host(0).counters().timeouts + host(1).counters().out_of_sequence, 0);
}

TEST_F(Faults, SlowDmaBoundsTheRateWhileItLasts) {
  const ConnectedPair pair;
  AddFault("slow-dma:host=1,rate=1Gbps,for=1ms");
  EXPECT_GT(Write(pair, 60'000), 480us);
  AdvanceTime(1ms);
  EXPECT_LT(Write(pair, 60'000), 50us);
}

TEST_F(Faults, ACrashedDeviceFlushesAndFailsItsContextsAndCanBeOpenedAgain) {
  const ConnectedPair pair;
  ASSERT_EQ(pair.server.PostReceive({pair.server.At(0, 8)}), 0);
  AddFault("fatal:host=1");
  EXPECT_EQ(NextEventOf(pair.server), IBV_EVENT_QP_FATAL);
  EXPECT_EQ(NextEventOf(pair.server), IBV_EVENT_DEVICE_FATAL);
  EXPECT_THAT(pair.server.NextReceive(), HasStatus(IBV_WC_WR_FLUSH_ERR));
  EXPECT_EQ(ibv_alloc_pd(pair.server.context.get()), nullptr);
  EXPECT_EQ(errno, EIO);
  ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 8), 0);
  EXPECT_THAT(pair.client.NextSend(), HasStatus(IBV_WC_RETRY_EXC_ERR));
  Write(ConnectedPair());
}

TEST_F(Faults, AQpErrorStrikesTheQpOfTheChosenPacket) {
  const ConnectedPair first;
  const ConnectedPair second;
  AddFault("qp-error:opcode=write,nth=2");
  Write(first);
  ASSERT_EQ(second.client.Post(IBV_WR_RDMA_WRITE, 8), 0);
  EXPECT_THAT(second.client.NextSend(), HasStatus(IBV_WC_WR_FLUSH_ERR));
  EXPECT_EQ(NextEventOf(second.client), IBV_EVENT_QP_FATAL);
  Write(first);
}

TEST_F(Faults, AfterAFailedRequestEveryOtherCompletesOrIsFlushedExactlyOnce) {
  const ConnectedPair pair;
  AddFault("fail-send:opcode=write,nth=4,status=REM_ACCESS_ERR,vendor_err=0x88");
  for (uint64_t id = 0; id < 5; ++id) ASSERT_EQ(pair.client.PostReceive({}, id), 0);
  for (uint64_t id = 0; id < 10; ++id) ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 3000, id), 0);
  const std::vector<ibv_wc> sends = Peer::Drain(pair.client.send_cq.get());
  ASSERT_EQ(sends.size(), 10);
  for (uint64_t id = 0; id < 10; ++id) {
    EXPECT_EQ(sends[id].wr_id, id);
    EXPECT_EQ(sends[id].status, id < 3    ? IBV_WC_SUCCESS
                                : id == 3 ? IBV_WC_REM_ACCESS_ERR
                                          : IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQ(sends[id].vendor_err, id == 3 ? 0x88 : 0);
  }
  EXPECT_EQ(Peer::Drain(pair.client.receive_cq.get()).size(), 5);
  EXPECT_EQ(pair.client.state(), IBV_QPS_ERR);
}

TEST_F(Faults, AFailedReceiveFailsItsSenderToo) {
  const ConnectedPair pair;
  AddFault("fail-receive:status=GENERAL_ERR,vendor_err=7");
  for (int i = 0; i < 2; ++i) ASSERT_EQ(pair.server.PostReceive({pair.server.At(0, 8)}), 0);
  ASSERT_EQ(pair.client.Post(IBV_WR_SEND, 8), 0);
  const ibv_wc failed = pair.server.NextReceive();
  EXPECT_EQ(failed.status, IBV_WC_GENERAL_ERR);
  EXPECT_EQ(failed.vendor_err, 7);
  EXPECT_THAT(pair.server.NextReceive(), HasStatus(IBV_WC_WR_FLUSH_ERR));
  EXPECT_THAT(pair.client.NextSend(), HasStatus(IBV_WC_REM_OP_ERR));
}

TEST_F(Faults, AFailedPollLosesNothingAndEmptyOnesDontCount) {
  const ConnectedPair pair;
  AddFault("fail-poll:nth=1");
  ibv_wc completion{};
  EXPECT_EQ(ibv_poll_cq(pair.client.send_cq.get(), 1, &completion), 0);
  ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 8), 0);
  AdvanceTime(1ms);
  EXPECT_EQ(ibv_poll_cq(pair.client.send_cq.get(), 1, &completion), -EIO);
  EXPECT_THAT(pair.client.NextSend(), Succeeded());
}

TEST_F(Faults, TheNthCallFailsWithItsErrnoAndDoesNothing) {
  ConnectedPair pair;
  AddFault("fail-call:verb=reg_mr,nth=3,errno=EIO");
  for (int call = 1; call <= 4; ++call) {
    const Owned<ibv_mr> mr(ibv_reg_mr(pair.client.pd.get(), pair.client.buffer.data(), 8, 0));
    EXPECT_EQ(mr ? 0 : errno, call == 3 ? EIO : 0);
  }
  for (const char* verb :
       {"post_send", "post_recv", "ibv_destroy_qp", "req_notify_cq", "open_device"}) {
    AddFault(std::string("fail-call:nth=1,errno=EBUSY,verb=") + verb);
  }
  EXPECT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 8, 1), EBUSY);
  EXPECT_EQ(pair.client.PostReceive({}), EBUSY);
  EXPECT_EQ(ibv_destroy_qp(pair.client.qp.get()), EBUSY);
  EXPECT_EQ(ibv_req_notify_cq(pair.client.send_cq.get(), 0), EBUSY);
  EXPECT_EQ(OpenDevice(0), nullptr);
  ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 8, 2), 0);
  EXPECT_EQ(pair.client.NextSend().wr_id, 2);
}

TEST_F(Faults, ACallOfRdmaCmCanFail) {
  rdma_cm_id* id = nullptr;
  ASSERT_EQ(rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP), 0);
  AddFault("fail-call:verb=rdma_listen,count=1,errno=EADDRINUSE");
  EXPECT_EQ(rdma_listen(id, 1), -1);
  EXPECT_EQ(errno, EADDRINUSE);
  EXPECT_EQ(rdma_listen(id, 1), 0);
  rdma_destroy_id(id);
}

TEST_F(Faults, TheLockedMemoryLimitCountsWholePagesOfEveryContextOfAProcess) {
  const auto register_on = [&](int number, size_t offset, size_t size, int access = 0) {
    alignas(4096) static std::array<char, 1 << 16> pages;
    return Owned<ibv_mr>(ibv_reg_mr(host(number).pd(), &pages[offset], size, access));
  };
  AddFault("memlock:limit=16KiB");
  Owned<ibv_mr> straddling = register_on(0, 4095, 2);
  const Owned<ibv_mr> same_pages = register_on(1, 0, 8192);
  ASSERT_TRUE(straddling && same_pages);
  EXPECT_EQ(register_on(0, 0, 1), nullptr);
  EXPECT_EQ(errno, ENOMEM);
  EXPECT_TRUE(register_on(0, 0, 1 << 16, IBV_ACCESS_ON_DEMAND));
  straddling.reset();
  EXPECT_TRUE(register_on(0, 0, 8192));
}

TEST_F(Faults, AMalformedOneThrows) {
  EXPECT_THAT([&] { AddFault("drop:host=2"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("the last host is 1")));
}

TEST_F(Faults, AProfileCanWithholdResizingAndTheLastWqeEvent) {
  for (const bool has : {true, false}) {
    const std::string value = has ? "true" : "false";
    Restart({.arguments = {"--set=nic.features.resize_cq=" + value,
                           "--set=nic.features.last_wqe_event=" + value}});
    const ConnectedPair pair({.srq_depth = 4});
    EXPECT_EQ(ibv_resize_cq(pair.client.send_cq.get(), 500), has ? 0 : EOPNOTSUPP);
    ASSERT_EQ(pair.client.SetState(IBV_QPS_ERR), 0);
    EXPECT_EQ(pair.client.NextEvent(10ms).has_value(), has);
  }
}

}  // namespace
}  // namespace fauxnic::test
