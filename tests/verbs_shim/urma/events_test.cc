// Completion events and asynchronous ones.

#include <atomic>
#include <thread>

#include "tests/verbs_shim/urma/rig.h"

namespace fauxnic::test::urma {
namespace {

class UrmaEvents : public UrmaPairTest {
 protected:
  static int Wait(const Side& side, int timeout_ms, bool acknowledges = true) {
    urma_jfc_t* woken = nullptr;
    const int count = urma_wait_jfc(side.jfce.get(), 1, timeout_ms, &woken);
    EXPECT_EQ(woken, count == 1 ? side.jfc.get() : nullptr);
    if (count == 1 && acknowledges) Acknowledge(woken);
    return count;
  }

  static void Acknowledge(urma_jfc_t* jfc) {
    uint32_t one = 1;
    urma_ack_jfc(&jfc, &one, 1);
  }

  void Deliver(bool solicited = false) {
    server_.Receive(8);
    Request& send = client_.Make(URMA_OPC_SEND, 0);
    send.flag.bs.solicited_enable = solicited;
    client_.Do(send);
  }
};

TEST_F(UrmaEvents, AnArmingGivesOneEvent) {
  ASSERT_EQ(urma_rearm_jfc(server_.jfc.get(), false), 0);
  EXPECT_EQ(Wait(server_, 0), 0);
  Deliver();
  Deliver();
  EXPECT_EQ(Wait(server_, -1), 1);
  const auto start = now();
  EXPECT_EQ(Wait(server_, 5), 0);
  EXPECT_GE(now() - start, 5ms);
}

TEST_F(UrmaEvents, ArmingWithARecordUnreadGivesAnEventAtOnce) {
  Deliver();
  Deliver();
  AdvanceTime(1ms);
  for (int i = 0; i < 2; ++i) {
    ASSERT_EQ(urma_rearm_jfc(server_.jfc.get(), false), 0);
    ASSERT_EQ(Wait(server_, 5000), 1);
    EXPECT_TRUE(server_.Poll());
  }
  ASSERT_EQ(urma_rearm_jfc(server_.jfc.get(), false), 0);
  EXPECT_EQ(Wait(server_, 5), 0);
}

TEST_F(UrmaEvents, AnArmingForSolicitedRecordsIgnoresOthers) {
  Deliver();
  ASSERT_EQ(urma_rearm_jfc(server_.jfc.get(), true), 0);
  Deliver();
  EXPECT_EQ(Wait(server_, 5), 0);
  Deliver(/*solicited=*/true);
  EXPECT_EQ(Wait(server_, 5000), 1);
  ASSERT_EQ(urma_rearm_jfc(server_.jfc.get(), true), 0);
  EXPECT_EQ(Wait(server_, 5000), 1);
}

TEST_F(UrmaEvents, ASignalEndsAWait) {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) {};
  sigaction(SIGUSR1, &action, nullptr);
  std::atomic<bool> ended = false;
  std::thread waiter([&] {
    EXPECT_EQ(Wait(server_, -1), 0);
    EXPECT_EQ(errno, 512);
    ended = true;
  });
  for (; !ended; AdvanceTime(1ms)) pthread_kill(waiter.native_handle(), SIGUSR1);
  waiter.join();
}

TEST_F(UrmaEvents, DeletingAJfcWaitsForItsEventsToBeAcknowledged) {
  ASSERT_EQ(urma_rearm_jfc(server_.jfc.get(), false), 0);
  Deliver();
  ASSERT_EQ(Wait(server_, -1, /*acknowledges=*/false), 1);
  server_.jetty.reset();
  server_.jfr.reset();
  urma_jfc_t* const jfc = server_.jfc.release();
  jfc->jfc_cfg.flag.bs.non_blocking = 1;
  EXPECT_EQ(urma_delete_jfc(jfc), URMA_EAGAIN);

  jfc->jfc_cfg.flag.bs.non_blocking = 0;
  std::atomic<int> status = -1;
  std::thread deleter([&] { status = urma_delete_jfc(jfc); });
  AdvanceTime(10ms);
  EXPECT_EQ(status, -1);
  Acknowledge(jfc);
  deleter.join();
  EXPECT_EQ(status, 0);
}

TEST_F(UrmaEvents, ALinkThatFlapsIsReported) {
  AddFault("link-down:host=1,for=1ms");
  const urma_async_event_t down = server_.NextEvent();
  EXPECT_EQ(down.event_type, URMA_EVENT_PORT_DOWN);
  EXPECT_EQ(down.element.port_id, 0U);
  EXPECT_EQ(down.urma_ctx, server_.context.get());
  EXPECT_EQ(server_.NextEvent().event_type, URMA_EVENT_PORT_ACTIVE);
}

TEST_F(UrmaEvents, AJfrThatRunsLowIsReported) {
  for (int i = 0; i < 3; ++i) server_.Receive(8, 8 * i);
  urma_jfr_attr_t attr = {.mask = JFR_RX_THRESHOLD, .rx_threshold = 2, .state = {}};
  ASSERT_EQ(urma_modify_jfr(server_.jfr.get(), &attr), 0);
  client_.Do(client_.Make(URMA_OPC_SEND, 8));
  EXPECT_FALSE(IsReadable(server_.context->async_fd));
  client_.Do(client_.Make(URMA_OPC_SEND, 8));
  const urma_async_event_t event = server_.NextEvent();
  EXPECT_EQ(event.event_type, URMA_EVENT_JFR_LIMIT);
  EXPECT_EQ(event.element.jfr, server_.jfr.get());
}

TEST_F(UrmaEvents, AJfcThatOverrunsIsReported) {
  urma_jfc_cfg_t completions{};
  completions.depth = 1;
  const auto jfc = Made(urma_create_jfc(client_.context.get(), &completions));
  urma_jfs_cfg_t cfg = client_.JfsConfig();
  cfg.jfc = jfc.get();
  const auto jfs = Made(urma_create_jfs(client_.context.get(), &cfg));
  urma_jfs_wr_t* bad = nullptr;
  for (int i = 0; i < 2; ++i)
    ASSERT_EQ(urma_post_jfs_wr(jfs.get(), &client_.Make(URMA_OPC_WRITE, 8), &bad), 0);
  const urma_async_event_t event = client_.NextEvent();
  EXPECT_EQ(event.event_type, URMA_EVENT_JFC_ERR);
  EXPECT_EQ(event.element.jfc, jfc.get());
  urma_cr_t record{};
  EXPECT_EQ(urma_poll_jfc(jfc.get(), 1, &record), 1);
  EXPECT_EQ(urma_poll_jfc(jfc.get(), 1, &record), -EOVERFLOW);
}

TEST_F(UrmaEvents, EachKindOfQueueThatBreaksIsReported) {
  urma_jfs_cfg_t cfg = client_.JfsConfig();
  const auto jfs = Made(urma_create_jfs(client_.context.get(), &cfg));
  const auto event_of_breaking = [&](const urma_jetty_id_t& id) {
    AddFault("qp-error:host=0,qp=" + std::to_string(id.id));
    const urma_async_event_t event = client_.NextEvent();
    return std::pair<int, void*>(event.event_type, event.element.jfs);
  };
  using ::testing::Pair;
  EXPECT_THAT(event_of_breaking(jfs->jfs_id), Pair(URMA_EVENT_JFS_ERR, jfs.get()));
  EXPECT_THAT(event_of_breaking(client_.jetty->jetty_id),
              Pair(URMA_EVENT_JETTY_ERR, client_.jetty.get()));
  EXPECT_THAT(event_of_breaking(client_.jfr->jfr_id), Pair(URMA_EVENT_JFR_ERR, client_.jfr.get()));
  EXPECT_THAT(client_.Next(2), ::testing::Each(Has(URMA_CR_WR_FLUSH_ERR_DONE)));
}

TEST_F(UrmaEvents, ACrashFlushesTheQueuesAndAllCanStillBeDeleted) {
  client_.Post({&client_.Make(URMA_OPC_SEND, 8)});
  AdvanceTime(1ms);
  AddFault("fatal:host=0");
  while (client_.NextEvent().event_type != URMA_EVENT_DEV_FATAL) {
  }
  EXPECT_THAT(client_.Next(2),
              ElementsAre(IsRecord(1, URMA_CR_WR_FLUSH_ERR), Has(URMA_CR_WR_FLUSH_ERR_DONE)));
  EXPECT_EQ(ErrorOf(urma_create_jfce(client_.context.get())), EIO);
}

}  // namespace
}  // namespace fauxnic::test::urma
