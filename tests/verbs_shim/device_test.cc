#include <dirent.h>
#include <fcntl.h>

#include <array>
#include <cstdlib>
#include <functional>

#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

class Device : public VerbsTest {
 protected:
  Device() { Require(ibv_query_device(context, &limits) == 0, "ibv_query_device"); }

  // How many can be made, given that running out says ENOMEM and that freeing one helps.
  template <typename T>
  static int Capacity(const std::function<T*()>& create) {
    std::vector<Owned<T>> made;
    while (T* object = create()) made.emplace_back(object);
    EXPECT_EQ(errno, ENOMEM);
    made.pop_back();
    made.push_back(Own(create()));
    return static_cast<int>(made.size());
  }

  int QpRefusal(const std::function<void(ibv_qp_init_attr_ex&)>& change) const {
    ibv_qp_init_attr_ex recipe = peer.QpRecipe();
    change(recipe);
    return Refusal(Owned<ibv_qp>(ibv_create_qp_ex(context, &recipe)).get());
  }

  Peer peer{1};
  ibv_context* context = peer.context.get();
  ibv_device_attr limits{};
};

TEST_F(Device, IsTheOnlyOneAndHasAnActiveEthernetPortOf100Gbps) {
  int count = 0;
  ibv_free_device_list(ibv_get_device_list(&count));
  EXPECT_EQ(count, 1);
  EXPECT_STREQ(ibv_get_device_name(context->device), "faux0");

  ibv_port_attr port{};
  ASSERT_EQ(ibv_query_port(context, 1, &port), 0);
  EXPECT_EQ(port.state, IBV_PORT_ACTIVE);
  EXPECT_EQ(port.link_layer, IBV_LINK_LAYER_ETHERNET);
  EXPECT_EQ(port.active_mtu, IBV_MTU_4096);
  EXPECT_EQ(port.active_width, 2);   // Four lanes
  EXPECT_EQ(port.active_speed, 32);  // of 25 Gb/s.
  EXPECT_EQ(ibv_query_port(context, 2, &port), EINVAL);
}

TEST_F(Device, HasItsHostsAddressesAsGidsAndTheDefaultPartition) {
  const Peer elsewhere(2);  // The process's host is now another than this context's.
  std::array<ibv_gid_entry, 4> table{};
  ASSERT_EQ(ibv_query_gid_table(context, table.data(), table.size(), 0), 3);
  for (const int index : {0, 1}) {
    EXPECT_THAT(table[index].gid.raw,
                ElementsAre(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 127, 0, 0, 2));
    EXPECT_EQ(table[index].gid_type, IBV_GID_TYPE_ROCE_V2);
  }
  EXPECT_EQ(table[2].gid.raw[0], 0xfd);
  EXPECT_EQ(ibv_query_gid_ex(context, 1, 3, table.data(), 0), ENODATA);
  EXPECT_EQ(ibv_query_gid_ex(context, 1, 8, table.data(), 0), EINVAL);
  EXPECT_EQ(ibv_query_gid_table(context, table.data(), 2, 0), -EINVAL);

  uint16_t key = 0;
  EXPECT_EQ(ibv_query_pkey(context, 1, 0, &key), 0);
  EXPECT_EQ(key, 0xffff);
  EXPECT_NE(ibv_query_pkey(context, 1, 1, &key), 0);
}

TEST_F(Device, IsOnHostZeroOnceTheVariableIsUnset) {
  unsetenv("FAUXNIC_HOST");
  ibv_gid gid{};
  ASSERT_EQ(ibv_query_gid(Own(ibv_open_device(context->device)).get(), 1, 0, &gid), 0);
  EXPECT_EQ(gid.raw[15], 1);
}

TEST_F(Device, CanBeFoundWithScandir) {
  dirent** entries = nullptr;
  ASSERT_EQ(scandir("/sys/class/infiniband/faux0/ports/1/gids", &entries, nullptr, alphasort), 8);
  for (int i = 0; i < 8; ++i) {
    EXPECT_EQ(entries[i]->d_name, std::to_string(i));
    std::free(entries[i]);
  }
  std::free(static_cast<void*>(entries));
}

// The peer holds one of some kinds, and two CQs.
TEST_F(Device, HoldsExactlyAsManyObjectsAsItReports) {
  ibv_pd* const pd = peer.pd.get();
  ibv_ah_attr address = peer.AddressOf(peer.card());
  ibv_qp_init_attr_ex qp = peer.QpRecipe();
  ibv_srq_init_attr srq = {.srq_context = nullptr, .attr = {1, 1, 0}};
  EXPECT_EQ(Capacity<ibv_pd>([&] { return ibv_alloc_pd(context); }), limits.max_pd - 1);
  EXPECT_EQ(Capacity<ibv_mr>([&] { return ibv_reg_mr(pd, &srq, 1, 0); }), limits.max_mr - 1);
  EXPECT_EQ(Capacity<ibv_ah>([&] { return ibv_create_ah(pd, &address); }), limits.max_ah);
  EXPECT_EQ(Capacity<ibv_cq>([&] { return ibv_create_cq(context, 1, nullptr, nullptr, 0); }),
            limits.max_cq - 2);
  EXPECT_EQ(Capacity<ibv_srq>([&] { return ibv_create_srq(pd, &srq); }), limits.max_srq);
  EXPECT_EQ(Capacity<ibv_qp>([&] { return ibv_create_qp_ex(context, &qp); }), limits.max_qp - 1);
}

TEST_F(Device, GrantsQueuesUpToTheSizesThatItReportsAndNoMore) {
  for (const uint32_t over : {0, 1}) {
    const int expected = over == 0 ? 0 : EINVAL;
    EXPECT_EQ(QpRefusal([&](auto& qp) { qp.cap.max_send_wr = limits.max_qp_wr + over; }), expected);
    EXPECT_EQ(QpRefusal([&](auto& qp) { qp.cap.max_recv_wr = limits.max_qp_wr + over; }), expected);
    EXPECT_EQ(QpRefusal([&](auto& qp) { qp.cap.max_send_sge = limits.max_sge + over; }), expected);
    EXPECT_EQ(QpRefusal([&](auto& qp) { qp.cap.max_recv_sge = limits.max_sge + over; }), expected);
    EXPECT_EQ(QpRefusal([&](auto& qp) { qp.cap.max_inline_data = 1024 + over; }), expected);
    ibv_srq_init_attr srq = {.srq_context = nullptr, .attr = {limits.max_srq_wr + over, 1, 0}};
    EXPECT_EQ(Refusal(Owned<ibv_srq>(ibv_create_srq(peer.pd.get(), &srq)).get()), expected);
    const Owned<ibv_cq> cq(ibv_create_cq(context, limits.max_cqe + over, nullptr, nullptr, 0));
    EXPECT_EQ(Refusal(cq.get()), expected);
  }
  EXPECT_EQ(Refusal(ibv_create_cq(context, 0, nullptr, nullptr, 0)), EINVAL);
  EXPECT_EQ(Refusal(ibv_create_cq(context, 1, nullptr, nullptr, context->num_comp_vectors)),
            EINVAL);
}

TEST_F(Device, WhatItDoesNotReportIsNotSupported) {
  ibv_device_attr_ex extended{};
  ASSERT_EQ(ibv_query_device_ex(context, nullptr, &extended), 0);

  EXPECT_EQ(extended.raw_packet_caps, 0);
  EXPECT_EQ(QpRefusal([](auto& qp) { qp.qp_type = IBV_QPT_RAW_PACKET; }), EOPNOTSUPP);

  EXPECT_EQ(extended.tm_caps.max_num_tags, 0);
  ibv_cq_init_attr_ex cq{};
  cq.cqe = 1;
  cq.wc_flags = IBV_WC_EX_WITH_TM_INFO;
  EXPECT_EQ(Refusal(ibv_create_cq_ex(context, &cq)), EOPNOTSUPP);

  EXPECT_EQ(extended.tso_caps.max_tso, 0);
  EXPECT_EQ(QpRefusal([](auto& qp) {
              qp.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
              qp.send_ops_flags = IBV_QP_EX_WITH_TSO;
            }),
            EOPNOTSUPP);
  peer.Connect(peer.card());
  EXPECT_EQ(peer.Post(IBV_WR_TSO, 0), EOPNOTSUPP);
}

TEST_F(Device, AnObjectInUseIsBusyAndKeepsWorking) {
  ConnectedPair pair({.type = IBV_QPT_UD, .srq_depth = 4});
  const Peer& user = pair.server;
  EXPECT_EQ(ibv_dealloc_pd(user.pd.get()), EBUSY);
  EXPECT_EQ(ibv_destroy_cq(user.send_cq.get()), EBUSY);
  EXPECT_EQ(ibv_destroy_cq(user.receive_cq.get()), EBUSY);
  EXPECT_EQ(ibv_destroy_srq(user.srq.get()), EBUSY);
  EXPECT_EQ(ibv_destroy_comp_channel(user.channel.get()), EBUSY);
  ASSERT_EQ(user.PostReceive({user.At(0, 100)}), 0);
  ASSERT_EQ(pair.client.Post(IBV_WR_SEND, 8), 0);
  EXPECT_THAT(user.NextReceive(), HasStatus(IBV_WC_SUCCESS));
}

TEST_F(Device, EachKindOfObjectKeepsItsDomainBusyUntilItGoes) {
  ibv_ah_attr address = peer.AddressOf(peer.card());
  ibv_srq_init_attr srq = {.srq_context = nullptr, .attr = {1, 1, 0}};
  const auto check = [&](auto create) {
    ibv_pd* const pd = ibv_alloc_pd(context);
    auto user = create(pd);
    EXPECT_EQ(ibv_dealloc_pd(pd), EBUSY);
    user.reset();
    EXPECT_EQ(ibv_dealloc_pd(pd), 0);
  };
  check([&](ibv_pd* pd) { return Own(ibv_reg_mr(pd, &srq, 1, 0)); });
  check([&](ibv_pd* pd) { return Own(ibv_create_ah(pd, &address)); });
  check([&](ibv_pd* pd) { return Own(ibv_create_srq(pd, &srq)); });
  check([&](ibv_pd* pd) { return peer.NewQp(pd); });
}

TEST_F(Device, RefusesAnAddressThatRoceCannotUse) {
  const auto refusal = [&](auto change) {
    ibv_ah_attr address = peer.AddressOf(peer.card());
    change(address);
    return Refusal(ibv_create_ah(peer.pd.get(), &address));
  };
  EXPECT_EQ(refusal([](auto& address) { address.is_global = 0; }), EINVAL);
  EXPECT_EQ(refusal([](auto& address) { address.port_num = 2; }), EINVAL);
  EXPECT_EQ(refusal([](auto& address) { address.grh.sgid_index = 3; }), EINVAL);
  EXPECT_EQ(refusal([](auto& address) { address.grh.sgid_index = 2; }), EINVAL);
}

TEST_F(Device, RefusesObjectsOfAnotherContext) {
  const Peer other(1);
  EXPECT_EQ(QpRefusal([&](auto& qp) { qp.send_cq = other.send_cq.get(); }), EINVAL);
  EXPECT_EQ(Refusal(ibv_create_cq(context, 1, nullptr, other.channel.get(), 0)), EINVAL);
}

TEST_F(Device, ItsEventDescriptorCanBeNonBlocking) {
  ASSERT_EQ(fcntl(context->async_fd, F_SETFL, O_NONBLOCK), 0);
  ibv_async_event event{};
  EXPECT_EQ(ibv_get_async_event(context, &event), -1);
  EXPECT_EQ(errno, EAGAIN);
}

}  // namespace
}  // namespace fauxnic::test
