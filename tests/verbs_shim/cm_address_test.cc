// Binding, and resolving addresses.

#include <utility>

#include "tests/support/cm_fixture.h"

namespace fauxnic::test {
namespace {

using stepped_fabric::Skip;

TEST_F(RdmaCm, AMissingHostIsNotResolved) {
  const CmChannel events;
  const Id id = events.NewId();
  EXPECT_EQ(ErrnoOf(rdma_resolve_addr(id.get(), nullptr, Address("192.0.2.9", 1).get(), 2000)),
            ENETUNREACH);
  EXPECT_EQ(Bind(id, kHere, 0), EINVAL) << "even that attempt binds the ID";
  ASSERT_EQ(rdma_resolve_addr(id.get(), nullptr, Address("127.0.0.9", 1).get(), 2000), 0);
  Skip(1900ms);
  EXPECT_FALSE(events.has_event());
  Skip(200ms);
  EXPECT_EQ(events.Next(RDMA_CM_EVENT_ADDR_ERROR).status, -ETIMEDOUT);
  events.Resolve(id, "127.0.0.2", 1);
}

TEST_F(RdmaCm, APortIsSharedOnlyByConsentAndNeverWithAListener) {
  const CmChannel events;
  const Id first = events.NewId();
  Id second = events.NewId();
  for (const Id* id : {&first, &std::as_const(second)}) {
    ASSERT_EQ(SetOption(*id, RDMA_OPTION_ID_REUSEADDR, 1), 0);
    ASSERT_EQ(Bind(*id, kHere, 7000), 0);
  }
  EXPECT_EQ(Bind(events.NewId(), kHere, 7000), EADDRINUSE);
  EXPECT_EQ(Bind(events.NewId(), "0.0.0.0", 7000), EADDRNOTAVAIL);
  EXPECT_EQ(Bind(events.NewId(RDMA_PS_UDP), kHere, 7000), 0);
  EXPECT_EQ(ErrnoOf(rdma_listen(first.get(), 0)), EADDRINUSE);
  second.reset();
  EXPECT_EQ(rdma_listen(first.get(), 0), 0);
}

TEST_F(RdmaCm, AnIpv6WildcardTakesIpv4UnlessToldNotTo) {
  CmPair pair;
  pair.listener = pair.passive.Listen("::");
  EXPECT_EQ(pair.listener->verbs, nullptr);
  pair.client = pair.active.IdTowards(kHere, PortOf(pair.listener));
  pair.Establish();

  const Id only = pair.passive.NewId();
  ASSERT_EQ(SetOption(only, RDMA_OPTION_ID_AFONLY, 1), 0);
  ASSERT_EQ(Bind(only, "::", 7000) + rdma_listen(only.get(), 0), 0);
  EXPECT_EQ(SetOption(only, RDMA_OPTION_ID_AFONLY, 0), EINVAL);
  const Id refused = pair.active.IdTowards(kHere, 7000);
  ASSERT_EQ(Connect(refused), 0);
  pair.active.Next(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(Bind(pair.passive.NewId(), "0.0.0.0", 7000), 0);
}

TEST_F(RdmaCm, TheMachinesOwnAddressLeadsToHost0) {
  CmPair pair("::1");
  pair.Establish();
  EXPECT_EQ(Carry(pair.client, pair.server, "home"), "home");
}

}  // namespace
}  // namespace fauxnic::test
