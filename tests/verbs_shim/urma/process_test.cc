// Processes that fork or die, and a fabric that does.

#include <unistd.h>

#include <csignal>
#include <memory>

#include "tests/support/child_process.h"
#include "tests/verbs_shim/urma/rig.h"

namespace fauxnic::test::urma {
namespace {

using UrmaProcesses = UrmaPairTest;

TEST_F(UrmaProcesses, AForkedChildCannotUseOrHarmItsParentsObjectsButCanMakeItsOwn) {
  server_.Receive(8);
  client_.Post({&client_.Make(URMA_OPC_SEND, 8)});
  ChildProcess child([&](ChildProcess& /*parent*/) {
    urma_cr_t record{};
    Require(client_.TryPost(client_.Make(URMA_OPC_WRITE, 8)) == EACCES &&
                urma_recv(client_.jfr.get(), nullptr, 0, 0, 0) == EACCES &&
                urma_poll_jfc(client_.jfc.get(), 1, &record) == -EACCES &&
                urma_rearm_jfc(client_.jfc.get(), false) == EACCES &&
                client_.MoveTo(URMA_JETTY_STATE_ERROR) == EACCES,
            "refusing the parent's objects");
    std::destroy_at(&sides_);
    auto [client, server] = Pair();
    Require(client.Do(client.Make(URMA_OPC_WRITE, 8)).status == URMA_CR_SUCCESS && !HasFailure(),
            "using its own");
  });
  EXPECT_EQ(child.Wait(), 0);
  EXPECT_THAT(client_.Next(), Done(1));
  EXPECT_THAT(client_.Do(client_.Make(URMA_OPC_WRITE, 8)), Done(2));
}

TEST_F(UrmaProcesses, APeerThatIsKilledFailsOnlyTheRequestsToIt) {
  ChildProcess victim([&](ChildProcess& parent) {
    const Side side(host(1), {});
    parent.Exchange(side.jetty->jetty_id);
    pause();
  });
  urma_rjetty_t remote{};
  remote.jetty_id = victim.Exchange(urma_jetty_id_t{});
  remote.trans_mode = URMA_TM_RM;
  remote.type = URMA_JETTY;
  urma_token_t token = {kToken};
  const auto target = Made(urma_import_jetty(client_.context.get(), &remote, &token));
  Request& send = client_.Make(URMA_OPC_SEND, 20'000);
  send.tjetty = target.get();
  client_.Post({&send, &client_.Make(URMA_OPC_WRITE, 8)});
  AdvanceTime(2ms);
  EXPECT_FALSE(client_.Poll());
  victim.Signal(SIGKILL);
  EXPECT_THAT(client_.Next(2), ElementsAre(IsRecord(1, URMA_CR_REM_OPERATION_ERR), Done(2)));
}

TEST_F(UrmaProcesses, WhenTheFabricEndsEveryWaitEndsAndAllCanBeDeleted) {
  Restart(With());
  EXPECT_EQ(client_.NextEvent().event_type, URMA_EVENT_DEV_FATAL);
  urma_jfc_t* woken = nullptr;
  EXPECT_EQ(urma_wait_jfc(server_.jfce.get(), 1, -1, &woken), -1);
  EXPECT_EQ(errno, EIO);
  EXPECT_EQ(client_.TryPost(client_.Make(URMA_OPC_WRITE, 8)), EIO);
  urma_cr_t record{};
  EXPECT_EQ(urma_poll_jfc(client_.jfc.get(), 1, &record), -EIO);
}

}  // namespace
}  // namespace fauxnic::test::urma
