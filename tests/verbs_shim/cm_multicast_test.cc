// Joining and leaving multicast groups.

#include <arpa/inet.h>

#include <array>
#include <tuple>

#include <rdma/rdma_verbs.h>

#include "tests/support/cm_fixture.h"

namespace fauxnic::test {
namespace {

constexpr const char* kGroup = "239.1.2.3";

int Join(const Id& id, const std::string& group, void* context = nullptr) {
  return ErrnoOf(rdma_join_multicast(id.get(), Address(group, 0).get(), context));
}

int JoinToSend(const Id& id, const std::string& group) {
  Address address(group, 0);
  rdma_cm_join_mc_attr_ex how = {
      .comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
      .join_flags = RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER,
      .addr = address.get()};
  return ErrnoOf(rdma_join_multicast_ex(id.get(), &how, nullptr));
}

int Leave(const Id& id, const std::string& group) {
  return ErrnoOf(rdma_leave_multicast(id.get(), Address(group, 0).get()));
}

Id IdFor(const CmChannel& events, const std::string& group) {
  Id id = events.NewId(RDMA_PS_UDP);
  Require(rdma_resolve_addr(id.get(), nullptr, Address(group, 0).get(), 2000) == 0, "resolving");
  events.Next(RDMA_CM_EVENT_ADDR_RESOLVED);
  return id;
}

std::string TextOf(const ibv_gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, gid.raw, text.data(), text.size());
}

TEST_F(RdmaCm, JoiningSaysHowToReachTheGroup) {
  for (const auto& [group, gid, source] :
       {std::tuple{kGroup, "::ffff:239.1.2.3", "::ffff:127.0.0.1"},
        {"ff0e::5", "ff0e::5", "fd66:6175:7800::1"}}) {
    const CmChannel events;
    const Id id = IdFor(events, group);
    int context = 0;
    ASSERT_EQ(Join(id, group, &context), 0);
    const CmEvent joined = events.Next(RDMA_CM_EVENT_MULTICAST_JOIN);
    const rdma_ud_param& found = joined.param.ud;
    EXPECT_EQ(joined.id, id.get());
    EXPECT_EQ(found.private_data, &context);
    EXPECT_EQ(std::tuple(found.qp_num, found.qkey), std::tuple(0xffffff, RDMA_UDP_QKEY));
    const ibv_ah_attr& address = found.ah_attr;
    EXPECT_EQ(TextOf(address.grh.dgid), gid);
    EXPECT_EQ(std::tuple(address.is_global, address.port_num, address.dlid, address.grh.hop_limit),
              std::tuple(1, 1, 0, 64));
    ibv_gid own{};
    ASSERT_EQ(ibv_query_gid(id->verbs, 1, address.grh.sgid_index, &own), 0);
    EXPECT_EQ(TextOf(own), source);
    EXPECT_EQ(Leave(id, group), 0);
  }
}

TEST_F(RdmaCm, OnlyFullMembersThatHaveNotLeftReceive) {
  for (const std::string group : {kGroup, "ff0e::5"}) {
    const CmChannel events;
    const Id sender = IdFor(events, group);
    const Id member = IdFor(events, group);
    const Id former = IdFor(events, group);
    for (const Id* id : {&member, &former}) {
      AddQp(*id);
      ASSERT_EQ(Join(*id, group), 0);
      events.Next(RDMA_CM_EVENT_MULTICAST_JOIN);
    }
    ASSERT_EQ(Leave(former, group), 0);
    AddQp(sender);
    ASSERT_EQ(JoinToSend(sender, group), 0);
    CmEvent joined = events.Next(RDMA_CM_EVENT_MULTICAST_JOIN);

    for (const Id* id : {&sender, &former}) {
      ASSERT_EQ(rdma_post_recvv(id->get(), nullptr, nullptr, 0), 0);
    }
    EXPECT_EQ(Carry(sender, member, "to all", &joined), "to all");
    stepped_fabric::Skip(1ms);
    ibv_wc stray{};
    for (const Id* id : {&sender, &former}) EXPECT_EQ(ibv_poll_cq((*id)->recv_cq, 1, &stray), 0);
  }
}

TEST_F(RdmaCm, AQueuePairCannotJoinAUnicastAddress) {
  const CmChannel events;
  const Id id = IdFor(events, kGroup);
  AddQp(id);
  ASSERT_EQ(Join(id, "127.0.0.2"), 0);
  EXPECT_NE(events.Next(RDMA_CM_EVENT_MULTICAST_ERROR).status, 0);
}

TEST_F(RdmaCm, LeavingOrDestroyingTheIdCancelsAnUnreadJoin) {
  const CmChannel events;
  Id id = IdFor(events, kGroup);
  ASSERT_EQ(Join(id, kGroup) + Join(id, "239.0.0.9"), 0);
  ASSERT_EQ(Leave(id, kGroup), 0);
  EXPECT_EQ(TextOf(events.Next(RDMA_CM_EVENT_MULTICAST_JOIN).param.ud.ah_attr.grh.dgid),
            "::ffff:239.0.0.9");
  EXPECT_FALSE(events.has_event());
  ASSERT_EQ(Join(id, kGroup), 0);
  id.reset();
  EXPECT_FALSE(events.has_event());
}

TEST_F(RdmaCm, GroupsMigrateWithTheirMember) {
  const CmChannel before;
  const CmChannel after;
  const Id id = IdFor(before, kGroup);
  ASSERT_EQ(Join(id, kGroup), 0);
  ASSERT_EQ(rdma_migrate_id(id.get(), after.get()), 0);
  EXPECT_FALSE(before.has_event());
  after.Next(RDMA_CM_EVENT_MULTICAST_JOIN);
  EXPECT_EQ(Leave(id, kGroup), 0);
}

TEST_F(RdmaCm, OnlyADatagramIdWithADeviceAndNoRouteCanJoin) {
  const CmChannel events;
  const auto bound = [&](const std::string& ip, rdma_port_space space) {
    Id id = events.NewId(space);
    EXPECT_EQ(Bind(id, ip, 0), 0);
    return id;
  };
  EXPECT_EQ(Join(events.NewId(RDMA_PS_UDP), kGroup), EINVAL);
  EXPECT_EQ(Join(bound("0.0.0.0", RDMA_PS_UDP), kGroup), EINVAL);
  EXPECT_EQ(Join(bound(kHere, RDMA_PS_TCP), kGroup), EINVAL);
  EXPECT_EQ(Join(events.IdTowards(kHere, 1, RDMA_PS_UDP), kGroup), EINVAL);
  EXPECT_EQ(Bind(events.NewId(RDMA_PS_UDP), kGroup, 0), EADDRNOTAVAIL);
  const Id id = bound(kHere, RDMA_PS_UDP);
  EXPECT_EQ(Join(id, "0.0.0.0"), EINVAL);
  EXPECT_EQ(Leave(id, kGroup), EADDRNOTAVAIL);
  EXPECT_EQ(Join(id, kGroup), 0);
}

TEST_F(RdmaCm, AGroupAnswersNoRequest) {
  const CmChannel events;
  const Id id = events.IdTowards(kGroup, 7);
  ASSERT_EQ(Connect(id), 0);
  stepped_fabric::Skip(80s);
  EXPECT_EQ(events.Next(RDMA_CM_EVENT_UNREACHABLE).status, -ETIMEDOUT);
}

}  // namespace
}  // namespace fauxnic::test
