// Requests that fail, and the states of queues.

#include <array>

#include "tests/verbs_shim/urma/rig.h"

namespace fauxnic::test::urma {
namespace {

class UrmaRefusal : public UrmaPairTest {
 protected:
  UrmaRefusal() { client_.Fill(Pattern(kMemorySize)); }

  // It writes nothing on either side, and its queue goes on.
  void ExpectFails(Request& request, urma_cr_status_t status) {
    EXPECT_THAT(client_.Do(request), IsRecord(request.user_ctx, status));
    AdvanceTime(1ms);
    EXPECT_THAT(server_.memory, Holds(Bytes(kMemorySize)));
    EXPECT_THAT(client_.memory, Holds(Pattern(kMemorySize)));
    EXPECT_EQ(client_.state(), URMA_JETTY_STATE_READY);
  }
};

using UrmaTimers = UrmaTest;
using UrmaStates = UrmaPairTest;

TEST_F(UrmaRefusal, AWrongSegmentToken) {
  client_.peer_segment = client_.Import(server_.segment->seg, kToken + 1);
  ExpectFails(client_.Make(URMA_OPC_WRITE, 20'000).Silent(), URMA_CR_REM_ACCESS_ABORT_ERR);
  ExpectFails(client_.Make(URMA_OPC_READ, 20'000), URMA_CR_REM_ACCESS_ABORT_ERR);
  Request& swap = client_.Make(URMA_OPC_SWAP, 8);
  swap.faa.operand = 1;
  ExpectFails(swap, URMA_CR_REM_ACCESS_ABORT_ERR);

  urma_seg_cfg_t cfg = server_.SegmentConfig();
  cfg.flag.bs.token_policy = URMA_TOKEN_NONE;
  const auto open_to_all = Made(urma_register_seg(server_.context.get(), &cfg));
  client_.peer_segment = client_.Import(open_to_all->seg, kToken + 1);
  EXPECT_THAT(client_.Do(client_.Make(URMA_OPC_WRITE, 8)), Done(4));
}

TEST_F(UrmaRefusal, AWrongJettyToken) {
  server_.Receive(100);
  client_.peer = client_.Import(server_.jetty.get(), kToken + 1);
  ExpectFails(client_.Make(URMA_OPC_SEND, 100), URMA_CR_REM_ACCESS_ABORT_ERR);
  EXPECT_FALSE(server_.Poll());
}

TEST_F(UrmaRefusal, ASegmentThatIsGoneThoughItsMemoryIsRegisteredAgain) {
  server_.segment.reset();
  urma_seg_cfg_t cfg = server_.SegmentConfig();
  server_.segment = Made(urma_register_seg(server_.context.get(), &cfg));
  ExpectFails(client_.Make(URMA_OPC_WRITE, 100), URMA_CR_REM_ACCESS_ABORT_ERR);
}

TEST_F(UrmaRefusal, AJettyThatIsGoneThoughAnotherHasItsJfr) {
  server_.Receive(100);
  server_.jetty.reset();
  urma_jetty_cfg_t cfg = server_.JettyConfig();
  server_.jetty = Made(urma_create_jetty(server_.context.get(), &cfg));
  ExpectFails(client_.Make(URMA_OPC_SEND, 100), URMA_CR_REM_OPERATION_ERR);
  EXPECT_FALSE(server_.Poll());
}

TEST_F(UrmaRefusal, AnAccessThatTheSegmentWithholds) {
  urma_seg_cfg_t cfg = server_.SegmentConfig(URMA_ACCESS_READ);
  const auto read_only = Made(urma_register_seg(server_.context.get(), &cfg));
  client_.peer_segment = client_.Import(read_only->seg);
  ExpectFails(client_.Make(URMA_OPC_WRITE, 100), URMA_CR_REM_ACCESS_ABORT_ERR);
}

TEST_F(UrmaRefusal, AMisalignedAtomic) {
  Request& swap = client_.Make(URMA_OPC_SWAP, 8, 4);
  swap.faa.operand = 1;
  ExpectFails(swap, URMA_CR_REM_UNSUPPORTED_REQ_ERR);
}

TEST_F(UrmaRefusal, ARequestWhoseLastByteIsBeyondEitherSegment) {
  Request& beyond_remote = client_.Make(URMA_OPC_WRITE, kMemorySize);
  ++beyond_remote.remote.addr;
  ExpectFails(beyond_remote, URMA_CR_REM_ACCESS_ABORT_ERR);
  Request& beyond_local = client_.Make(URMA_OPC_WRITE, kMemorySize);
  ++beyond_local.local.addr;
  ExpectFails(beyond_local, URMA_CR_LOC_ACCESS_ERR);
}

TEST_F(UrmaRefusal, ARequestLongerThanTheDeviceTakes) {
  urma_device_attr_t attr{};
  ASSERT_EQ(urma_query_device(TheDevice(), &attr), 0);
  ExpectFails(client_.Make(URMA_OPC_WRITE, attr.dev_cap.max_write_size + 1), URMA_CR_LOC_LEN_ERR);
}

TEST_F(UrmaRefusal, ASendLongerThanItsReceive) {
  server_.Receive(19'999, 0, 7);
  ExpectFails(client_.Make(URMA_OPC_SEND, 20'000), URMA_CR_REM_UNSUPPORTED_REQ_ERR);
  EXPECT_THAT(server_.Next(), IsRecord(7, URMA_CR_LOC_LEN_ERR));
}

TEST_F(UrmaTimers, ASendWaitsForAReceiveAsOftenAsItMay) {
  auto [client, server] = Pair({.rnr_retry = 3});
  const auto start = now();
  EXPECT_THAT(client.Do(client.Make(URMA_OPC_SEND, 8)), Has(URMA_CR_RNR_RETRY_CNT_EXC_ERR));
  EXPECT_GE(now() - start, 3 * 640us);

  auto [patient, late] = Pair({.err_timeout = 12});
  patient.Post({&patient.Make(URMA_OPC_SEND, 8)});
  AdvanceTime(50ms);
  late.Receive(8);
  EXPECT_THAT(patient.Next(), Done(1));
}

TEST_F(UrmaTimers, ARequestOverACutLinkTimesOutAndALaterOneGetsThrough) {
  auto [client, server] = Pair({.err_timeout = 12});
  AddFault("partition:host=0");
  const auto start = now();
  EXPECT_THAT(client.Do(client.Make(URMA_OPC_WRITE, 8).Silent()),
              IsRecord(1, URMA_CR_ACK_TIMEOUT_ERR));
  EXPECT_GE(now() - start, 4096ns * (1 << 12));
  ClearFaults();
  EXPECT_THAT(client.Do(client.Make(URMA_OPC_WRITE, 8)), Done(2));
}

TEST_F(UrmaStates, EvenAnIdleQueueGivesItsMarkers) {
  ASSERT_EQ(client_.MoveTo(URMA_JETTY_STATE_SUSPENDED), 0);
  const urma_cr_t marker = client_.Next();
  EXPECT_THAT(marker, Has(URMA_CR_WR_SUSPEND_DONE));
  EXPECT_EQ(marker.local_id, client_.jetty->jetty_id.id);
  ASSERT_EQ(client_.MoveTo(URMA_JETTY_STATE_ERROR), 0);
  EXPECT_THAT(client_.Next(), Has(URMA_CR_WR_FLUSH_ERR_DONE));
  EXPECT_EQ(client_.state(), URMA_JETTY_STATE_ERROR);
  EXPECT_FALSE(IsReadable(client_.context->async_fd));
}

TEST_F(UrmaStates, ASuspendedQueueFinishesWhatItBeganAndHoldsTheRest) {
  client_.Post({&client_.Make(URMA_OPC_SEND, 8)});
  ASSERT_EQ(client_.MoveTo(URMA_JETTY_STATE_SUSPENDED), 0);
  client_.Post({&client_.Make(URMA_OPC_WRITE, 8)});
  AdvanceTime(2ms);
  EXPECT_FALSE(client_.Poll());
  server_.Receive(8);
  EXPECT_THAT(client_.Next(2), ElementsAre(Done(1), Has(URMA_CR_WR_SUSPEND_DONE)));
  AdvanceTime(2ms);
  EXPECT_FALSE(client_.Poll());
  ASSERT_EQ(client_.MoveTo(URMA_JETTY_STATE_READY), 0);
  EXPECT_THAT(client_.Next(), Done(2));
}

TEST_F(UrmaStates, AnErrorSuspendsAQueueThatAsksForIt) {
  auto [client, server] = Pair({.rnr_retry = 0, .error_suspend = true});
  client.Fill(Pattern(8));
  client.Post({&client.Make(URMA_OPC_SEND, 8).Placed(URMA_RELAX_ORDER),
               &client.Make(URMA_OPC_WRITE, 8).Placed(URMA_STRONG_ORDER)});
  EXPECT_THAT(client.Next(2), ElementsAre(IsRecord(1, URMA_CR_RNR_RETRY_CNT_EXC_ERR),
                                          Has(URMA_CR_WR_SUSPEND_DONE)));
  EXPECT_EQ(client.state(), URMA_JETTY_STATE_SUSPENDED);

  // What is handed back is never carried out.
  urma_cr_t unstarted{};
  ASSERT_EQ(urma_flush_jetty(client.jetty.get(), 1, &unstarted), 1);
  EXPECT_THAT(unstarted, IsRecord(2, URMA_CR_WR_UNHANDLED));
  ASSERT_EQ(client.MoveTo(URMA_JETTY_STATE_READY), 0);
  EXPECT_THAT(client.Do(client.Make(URMA_OPC_WRITE, 8, 100)), Done(3));
  EXPECT_THAT(server.memory, Holds(Bytes(8)));
}

TEST_F(UrmaStates, ErrorCutsShortWhatIsInFlightAndFlushHandsBackTheRest) {
  client_.Post({&client_.Make(URMA_OPC_SEND, 8).Placed(URMA_RELAX_ORDER).Silent(),
                &client_.Make(URMA_OPC_WRITE, 8).Placed(URMA_STRONG_ORDER)});
  AdvanceTime(1ms);
  ASSERT_EQ(client_.MoveTo(URMA_JETTY_STATE_ERROR), 0);
  client_.Post({&client_.Make(URMA_OPC_WRITE, 8), &client_.Make(URMA_OPC_WRITE, 8).Silent()});
  std::array<urma_cr_t, 2> records{};
  EXPECT_EQ(urma_flush_jetty(client_.jetty.get(), 2, records.data()), 0);
  EXPECT_THAT(client_.Next(2),
              ElementsAre(IsRecord(1, URMA_CR_WR_FLUSH_ERR), Has(URMA_CR_WR_FLUSH_ERR_DONE)));

  ASSERT_EQ(urma_flush_jetty(client_.jetty.get(), 2, records.data()), 2);
  EXPECT_THAT(records,
              ElementsAre(IsRecord(2, URMA_CR_WR_UNHANDLED), IsRecord(3, URMA_CR_WR_UNHANDLED)));
  ASSERT_EQ(urma_flush_jetty(client_.jetty.get(), 2, records.data()), 1);
  EXPECT_THAT(records[0], IsRecord(4, URMA_CR_WR_UNHANDLED));
  EXPECT_EQ(urma_flush_jetty(client_.jetty.get(), 2, records.data()), 0);
  EXPECT_EQ(urma_flush_jetty(client_.jetty.get(), 0, records.data()), -URMA_EINVAL);
  EXPECT_FALSE(client_.Poll());
}

TEST_F(UrmaStates, AQueueComesBackFromErrorOnlyThroughReset) {
  for (uint32_t i = 0; i < client_.options.depth; ++i)
    client_.Post({&client_.Make(URMA_OPC_SEND, 8)});
  ASSERT_EQ(client_.MoveTo(URMA_JETTY_STATE_ERROR), 0);
  EXPECT_EQ(client_.MoveTo(URMA_JETTY_STATE_READY), URMA_EINVAL);
  ASSERT_EQ(client_.MoveTo(URMA_JETTY_STATE_RESET), 0);
  Request& write = client_.Make(URMA_OPC_WRITE, 8);
  EXPECT_EQ(client_.TryPost(write), URMA_EINVAL);
  ASSERT_EQ(client_.MoveTo(URMA_JETTY_STATE_READY), 0);
  EXPECT_THAT(client_.Do(write), Done(write.user_ctx));
}

TEST_F(UrmaStates, AJfrInErrorTakesNothingUntilItHasBeenReset) {
  const auto move_to = [&](urma_jfr_state_t state) {
    urma_jfr_attr_t attr = {.mask = JFR_STATE, .rx_threshold = 0, .state = state};
    return urma_modify_jfr(server_.jfr.get(), &attr);
  };
  server_.Receive(8, 0, 1);
  ASSERT_EQ(move_to(URMA_JFR_STATE_ERROR), 0);
  urma_jfr_cfg_t cfg{};
  urma_jfr_attr_t attr{};
  ASSERT_EQ(urma_query_jfr(server_.jfr.get(), &cfg, &attr), 0);
  EXPECT_EQ(attr.state, URMA_JFR_STATE_ERROR);
  EXPECT_THAT(server_.Next(), IsRecord(1, URMA_CR_WR_FLUSH_ERR));
  EXPECT_THROW(server_.Receive(8), std::system_error);
  EXPECT_THAT(client_.Do(client_.Make(URMA_OPC_SEND, 8)), Has(URMA_CR_REM_OPERATION_ERR));

  EXPECT_EQ(move_to(URMA_JFR_STATE_READY), URMA_EINVAL);
  ASSERT_EQ(move_to(URMA_JFR_STATE_RESET), 0);
  ASSERT_EQ(move_to(URMA_JFR_STATE_READY), 0);
  for (uint32_t i = 0; i < server_.options.depth; ++i) server_.Receive(8, 8 * i, 2 + i);
  EXPECT_THAT(client_.Do(client_.Make(URMA_OPC_SEND, 8)), Done(2));
  EXPECT_THAT(server_.Next(), Done(2));
}

TEST_F(UrmaStates, ADeletedJettyLeavesNoRecordsAndItsJfrHasItsSlotsBack) {
  for (uint32_t i = 0; i < server_.options.depth; ++i) server_.Receive(8, 8 * i);
  client_.Do(client_.Make(URMA_OPC_SEND, 8));
  server_.Post({&server_.Make(URMA_OPC_WRITE, 8)});
  AdvanceTime(1ms);
  server_.jetty.reset();
  EXPECT_FALSE(server_.Poll());
  EXPECT_EQ(urma_recv(server_.jfr.get(), nullptr, 0, 0, 0), 0);
}

}  // namespace
}  // namespace fauxnic::test::urma
