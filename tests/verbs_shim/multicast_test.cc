#include <arpa/inet.h>

#include <csignal>
#include <deque>

#include "tests/support/child_process.h"
#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

ibv_gid Gid(const char* text) {
  ibv_gid gid{};
  Require(inet_pton(AF_INET6, text, &gid) == 1, text);
  return gid;
}

// A datagram queue pair that sends to the group, and has receives posted.
struct Member : Peer {
  Member(int host, const ibv_gid& its_group)
      : Peer(host, {.type = IBV_QPT_UD,
                    .gid_index = static_cast<uint8_t>(its_group.raw[0] == 0 ? 0 : 2)}),
        group(its_group) {
    Connect({.gid = group, .qp = 0xffffff, .key = 0, .address = 0});
    for (int i = 0; i < 4; ++i) Require(PostReceive({At(4096, 1024)}) == 0, "posting");
  }
  ~Member() { Leave(); }
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  int Join() const { return ibv_attach_mcast(qp.get(), &group, 0); }
  int Leave() const { return ibv_detach_mcast(qp.get(), &group, 0); }

  ibv_gid group;
};

using Multicast = VerbsTest;

TEST_F(Multicast, EachMemberGetsOneCopyAndNobodyElseAny) {
  for (const char* address : {"::ffff:239.1.2.3", "ff0e::1234"}) {
    std::deque<Member> members;
    for (const int host : {0, 1, 1, 2})
      ASSERT_EQ(members.emplace_back(host, Gid(address)).Join(), 0);
    ASSERT_EQ(members[1].Join(), 0);
    const Member outsider(2, Gid(address));

    const Member& sender = members[0];
    ASSERT_EQ(sender.Post(IBV_WR_SEND, 500), 0);
    for (const Member& member : members) {
      const std::vector<ibv_wc> received = Collect(member.receive_cq, 1);
      ASSERT_THAT(received, ElementsAre(HasStatus(IBV_WC_SUCCESS)));
      EXPECT_EQ(received[0].src_qp, sender.qp->qp_num);
      EXPECT_EQ(member.Bytes(4096 + kGrhSize, 500), sender.Bytes(0, 500));
    }
    EXPECT_THAT(Peer::Drain(outsider.receive_cq.get()), IsEmpty());
  }
}

TEST_F(Multicast, AMemberThatLeavesOrDiesGetsNoMore) {
  const ibv_gid group = Gid("::ffff:239.1.2.3");
  ChildProcess doomed([&](ChildProcess& parent) {
    const Member member(1, group);
    Require(member.Join() == 0, "joining");
    parent.Meet();
    parent.Meet();
  });
  doomed.Meet();
  doomed.Signal(SIGKILL);
  doomed.Wait();

  const Member sender(0, group);
  const Member leaver(1, group);
  const Member stayer(1, group);
  ASSERT_EQ(leaver.Join(), 0);
  ASSERT_EQ(stayer.Join(), 0);
  ASSERT_EQ(leaver.Leave(), 0);
  ASSERT_EQ(sender.Post(IBV_WR_SEND, 8), 0);
  EXPECT_THAT(stayer.NextReceive(), HasStatus(IBV_WC_SUCCESS));
  EXPECT_THAT(Peer::Drain(leaver.receive_cq.get()), IsEmpty());
  EXPECT_THAT(Peer::Drain(sender.receive_cq.get()), IsEmpty());
}

TEST_F(Multicast, AGroupsGidWithAnOrdinaryNumberReachesNobody) {
  const ibv_gid group = Gid("::ffff:239.1.2.3");
  Member sender(0, group);
  const Member member(1, group);
  const Member outsider(1, group);
  ASSERT_EQ(member.Join(), 0);
  for (const uint32_t number : {outsider.qp->qp_num, member.qp->qp_num}) {
    sender.remote.qp = number;
    ASSERT_EQ(sender.Post(IBV_WR_SEND, 8), 0);
  }
  sender.remote.qp = 0xffffff;
  ASSERT_EQ(sender.Post(IBV_WR_SEND, 9), 0);
  EXPECT_EQ(member.NextReceive().byte_len, kGrhSize + 9);
  EXPECT_THAT(Peer::Drain(outsider.receive_cq.get()), IsEmpty());
}

TEST_F(Multicast, MistakesGiveLinuxsErrors) {
  const Member member(0, Gid("ff0e::1"));
  EXPECT_EQ(member.Leave(), EINVAL);
  const ibv_gid unicast = member.card().gid;
  EXPECT_EQ(ibv_attach_mcast(member.qp.get(), &unicast, 0), EINVAL);
  EXPECT_EQ(ibv_attach_mcast(Peer(0).qp.get(), &member.group, 0), EINVAL);
  ASSERT_EQ(member.Join(), 0);
  EXPECT_EQ(ibv_destroy_qp(member.qp.get()), EBUSY);
}

}  // namespace
}  // namespace fauxnic::test
