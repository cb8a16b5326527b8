// The calls of libmlx5, in a program that is linked against it.

#include <endian.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>
#include <vector>

#include <infiniband/mlx5dv.h>

#include "tests/support/child_process.h"
#include "tests/support/departures.h"
#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

constexpr const char* kMlx5 = "nic.profile=mlx5";
constexpr uint32_t kDedicated = MLX5DV_PP_ALLOC_FLAGS_DEDICATED_INDEX;
constexpr uint32_t kWeight = MLX5DV_SCHED_ELEM_ATTR_FLAGS_BW_SHARE;
constexpr uint32_t kCeiling = MLX5DV_SCHED_ELEM_ATTR_FLAGS_MAX_AVG_BW;

ibv_context* OpenWith(mlx5dv_context_attr attributes) {
  const Owned<ibv_context> plain = Own(OpenDevice(0));
  return mlx5dv_open_device(plain->device, &attributes);
}

Owned<ibv_context> OpenDevx() { return Own(OpenWith({MLX5DV_CONTEXT_FLAGS_DEVX, 0})); }

// Entries and elements are left to go with their context. As with libmlx5, that doesn't free their
// handles, so they stay where LeakSanitizer can reach them.
template <typename Handle>
Handle* Kept(Handle* handle) {
  static auto* const all = new std::vector<Handle*>;
  if (handle != nullptr) all->push_back(handle);
  return handle;
}

mlx5dv_pp* Allocate(const Owned<ibv_context>& context, uint32_t kbps, uint32_t flags = 0) {
  const uint32_t rate = htobe32(kbps);
  return Kept(mlx5dv_pp_alloc(context.get(), sizeof(rate), &rate, flags));
}

int IndexOf(const mlx5dv_pp* entry) { return entry != nullptr ? entry->index : -errno; }

mlx5dv_sched_attr Under(mlx5dv_sched_node* parent, uint32_t weight = 0, uint32_t mbps = 0) {
  return {parent, parent != nullptr ? kWeight | kCeiling : 0, weight, mbps, 0};
}

mlx5dv_sched_node* Node(const Peer& peer, const mlx5dv_sched_attr& attributes = {}) {
  return Kept(mlx5dv_sched_node_create(peer.context.get(), &attributes));
}

mlx5dv_sched_leaf* Leaf(const Peer& peer, const mlx5dv_sched_attr& attributes) {
  return Kept(mlx5dv_sched_leaf_create(peer.context.get(), &attributes));
}

int Modify(mlx5dv_sched_node* node, const mlx5dv_sched_attr& attributes) {
  return mlx5dv_sched_node_modify(node, &attributes);
}

int Modify(mlx5dv_sched_leaf* leaf, const mlx5dv_sched_attr& attributes) {
  return mlx5dv_sched_leaf_modify(leaf, &attributes);
}

int Attach(const Peer& peer, mlx5dv_sched_leaf* requester, mlx5dv_sched_leaf* responder = nullptr) {
  return mlx5dv_modify_qp_sched_elem(peer.qp.get(), requester, responder);
}

auto IsNear(double value, double fraction) {
  return ::testing::DoubleNear(value, value * fraction);
}

using Mlx5dv = VerbsTest;

TEST_F(Mlx5dv, TheDefaultDeviceIsNoMlx5) {
  Peer peer(0);
  peer.Connect(peer.card());
  ibv_device_attr device{};
  ASSERT_EQ(ibv_query_device(peer.context.get(), &device), 0);
  EXPECT_NE(device.vendor_id, 0x02c9);
  EXPECT_FALSE(mlx5dv_is_supported(peer.context->device));
  EXPECT_EQ(Refusal(OpenWith({})), EOPNOTSUPP);
  mlx5dv_context direct{};
  EXPECT_EQ(mlx5dv_query_device(peer.context.get(), &direct), EOPNOTSUPP);
  EXPECT_EQ(Refusal(Allocate(peer.context, 100)), EOPNOTSUPP);
  EXPECT_EQ(Refusal(Node(peer)), EOPNOTSUPP);
  EXPECT_EQ(Attach(peer, nullptr), EOPNOTSUPP);
}

TEST_F(Mlx5dv, TheProfileOpensAnOrdinaryContextWithNoCapabilities) {
  RestartWith({kMlx5});
  const Owned<ibv_context> context = OpenDevx();
  EXPECT_TRUE(mlx5dv_is_supported(context->device));
  EXPECT_EQ(Refusal(Owned<ibv_pd>(ibv_alloc_pd(context.get())).get()), 0);
  mlx5dv_context direct{};
  direct.flags = direct.comp_mask = UINT64_MAX;
  EXPECT_EQ(mlx5dv_query_device(context.get(), &direct), 0);
  EXPECT_EQ(direct.flags, 0);
  EXPECT_EQ(direct.comp_mask, 0);
  EXPECT_EQ(Refusal(OpenWith({2, 0})), EINVAL);
  EXPECT_EQ(Refusal(OpenWith({0, 1})), EINVAL);
  EXPECT_EQ(Refusal(mlx5dv_devx_alloc_uar(context.get(), 0)), EOPNOTSUPP);
}

TEST_F(Mlx5dv, RefusesABadRateEntry) {
  RestartWith({kMlx5});
  const Owned<ibv_context> context = OpenDevx();
  EXPECT_EQ(Refusal(Allocate(Own(OpenWith({})), 100)), EINVAL);
  EXPECT_EQ(Refusal(Allocate(context, 100, 2)), EOPNOTSUPP);
  EXPECT_EQ(Refusal(Allocate(context, 0)), EINVAL);
  EXPECT_EQ(Refusal(Allocate(context, 100'000'001)), EINVAL);

  const auto with = [&](size_t size, size_t set_byte) {
    std::array<uint8_t, 49> bytes = {0, 0, 0, 100};
    bytes.at(set_byte) |= 1;
    return IndexOf(Kept(mlx5dv_pp_alloc(context.get(), size, bytes.data(), 0)));
  };
  EXPECT_EQ(with(0, 3), -EINVAL);
  EXPECT_EQ(with(49, 3), -EINVAL);
  EXPECT_EQ(with(48, 9), -EOPNOTSUPP);
  EXPECT_EQ(with(48, 47), -EINVAL);
  // What is left out counts as zero, and the burst and the packet size tell entries apart.
  EXPECT_THAT((std::array{with(48, 48), with(4, 7), with(48, 7), with(48, 11)}),
              ElementsAre(1, 1, 2, 3));
}

TEST_F(Mlx5dv, RoundRobinHasTreesButNoRateEntries) {
  RestartWith({kMlx5, "pacing.scheduler=round-robin"});
  EXPECT_EQ(Refusal(Allocate(OpenDevx(), 100)), EOPNOTSUPP);
  const Peer peer(0);
  EXPECT_EQ(Refusal(Leaf(peer, Under(Node(peer), 2, 10))), 0);
}

TEST_F(Mlx5dv, TheTableFillsSharesAndFreesAcrossProcesses) {
  RestartWith({kMlx5, "nic.pacer.rate_table=3"});
  ChildProcess other([](ChildProcess& parent) {
    const Owned<ibv_context> context = OpenDevx();
    Require(IndexOf(Allocate(context, 100, kDedicated)) == 1 &&
                IndexOf(Allocate(context, 100)) == 2 && IndexOf(Allocate(context, 200)) == 3,
            "filling the table");
    parent.Meet();
    parent.Meet();
  });
  other.Meet();
  const Owned<ibv_context> context = OpenDevx();
  mlx5dv_pp* const shared = Allocate(context, 100);
  EXPECT_EQ(IndexOf(shared), 2);
  EXPECT_EQ(IndexOf(Allocate(context, 100, kDedicated)), -ENOSPC);
  const ConnectedPair pair;
  ibv_qp_rate_limit_attr limit = {300, 0, 0, 0};
  EXPECT_EQ(ibv_modify_qp_rate_limit(pair.client.qp.get(), &limit), ENOSPC);
  limit.rate_limit = 200;
  EXPECT_EQ(ibv_modify_qp_rate_limit(pair.client.qp.get(), &limit), 0);

  other.Signal(SIGKILL);
  other.Wait();
  int freed = -ENOSPC;
  for (int tries = 0; freed == -ENOSPC && tries < 10'000; ++tries) {
    std::this_thread::sleep_for(1ms);
    freed = IndexOf(Allocate(context, 400));
  }
  EXPECT_EQ(freed, 1);
  EXPECT_EQ(IndexOf(Allocate(context, 500)), -ENOSPC);
  mlx5dv_pp_free(shared);
  EXPECT_EQ(IndexOf(Allocate(context, 500)), 2);
}

TEST_F(Mlx5dv, ClosingAContextDropsWhatItHeld) {
  RestartWith({kMlx5, "nic.pacer.rate_table=1", "nic.pacer.max_groups=2"});
  mlx5dv_pp* entry = Allocate(OpenDevx(), 100);
  ASSERT_EQ(IndexOf(entry), 1);
  const Owned<ibv_context> next = OpenDevx();
  EXPECT_EQ(IndexOf(Allocate(next, 200)), 1);
  mlx5dv_pp_free(entry);
  EXPECT_EQ(IndexOf(Allocate(next, 300)), -ENOSPC) << "a late free must not reach another context";

  for (int round = 0; round < 2; ++round) {
    ConnectedPair pair;
    mlx5dv_sched_leaf* const leaf = Leaf(pair.client, Under(Node(pair.client), 1, 1));
    ASSERT_EQ(Refusal(leaf), 0);
    EXPECT_EQ(Refusal(Node(pair.client)), ENOMEM);
    ASSERT_EQ(Attach(pair.client, leaf, leaf), 0);
    ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 1 << 16), 0);
  }
}

TEST_F(Mlx5dv, AKilledProcessLeavesNoGroups) {
  RestartWith({kMlx5, "nic.pacer.max_groups=2"});
  ChildProcess other([](ChildProcess& parent) {
    const ConnectedPair pair;
    Require(Attach(pair.client, Leaf(pair.client, Under(Node(pair.client), 1, 1))) == 0 &&
                pair.client.Post(IBV_WR_RDMA_WRITE, 1 << 16) == 0,
            "sending through a leaf");
    parent.Meet();
    parent.Meet();
  });
  other.Meet();
  const Peer peer(0);
  EXPECT_EQ(Refusal(Node(peer)), ENOMEM);
  other.Signal(SIGKILL);
  other.Wait();
  mlx5dv_sched_node* root = nullptr;
  for (int tries = 0; root == nullptr && tries < 10'000; ++tries) {
    std::this_thread::sleep_for(1ms);
    root = Node(peer);
  }
  EXPECT_EQ(Refusal(Leaf(peer, Under(root))), 0);
}

TEST_F(Mlx5dv, RefusesABadTree) {
  RestartWith({kMlx5});
  const Peer peer(0);
  mlx5dv_sched_node* const root = Node(peer);
  EXPECT_EQ(Refusal(Node(peer, {nullptr, kWeight, 1, 0, 0})), EINVAL);
  EXPECT_EQ(Refusal(Node(peer, {root, 4, 0, 0, 0})), EINVAL);
  EXPECT_EQ(Refusal(Node(peer, {root, 0, 0, 0, 1})), EINVAL);
  EXPECT_EQ(Refusal(Node(peer, Under(root, (1 << 20) + 1))), EINVAL);
  EXPECT_EQ(Refusal(Leaf(peer, {})), EINVAL);
  EXPECT_EQ(Refusal(Leaf(Peer(0), Under(root))), EINVAL);
  EXPECT_EQ(Modify(root, Under(root, 2)), EINVAL);

  mlx5dv_sched_leaf* const leaf = Leaf(peer, Under(root));
  EXPECT_EQ(Refusal(Leaf(peer, Under(reinterpret_cast<mlx5dv_sched_node*>(leaf)))), EINVAL);
  EXPECT_EQ(Modify(leaf, {}), EINVAL);
  EXPECT_EQ(mlx5dv_sched_node_destroy(root), EBUSY);
  EXPECT_EQ(mlx5dv_sched_leaf_destroy(leaf), 0);
  EXPECT_EQ(mlx5dv_sched_node_destroy(root), 0);

  mlx5dv_sched_node* deepest = nullptr;
  for (int depth = 0; depth < 8; ++depth) ASSERT_TRUE(deepest = Node(peer, Under(deepest)));
  EXPECT_EQ(Refusal(Leaf(peer, Under(deepest))), EINVAL);
}

TEST_F(Mlx5dv, AQueuePairAttachesInInitOrReadyToSend) {
  RestartWith({kMlx5});
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}) {
    Peer peer(0, {.type = type});
    mlx5dv_sched_leaf* const leaf = Leaf(peer, Under(Node(peer)));
    EXPECT_EQ(Attach(peer, leaf), EOPNOTSUPP);
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      peer.Connect(peer.card(), state);
      EXPECT_EQ(Attach(peer, leaf), state == IBV_QPS_RTR ? EOPNOTSUPP : 0);
    }
    EXPECT_EQ(Attach(peer, leaf, leaf), type == IBV_QPT_RC ? 0 : EINVAL);
    EXPECT_EQ(Attach(ConnectedPair().client, leaf), EINVAL);
  }
}

// Two queue pairs of one context, each on a leaf under one node. That holds them back until both
// have their work, whatever the machine's speed.
struct Siblings {
  static constexpr uint32_t kPackets = 3000;

  Siblings(const mlx5dv_sched_attr& first, const mlx5dv_sched_attr& second) {
    Peer client(0, {.buffer_size = kPackets * 4096, .path_mtu = IBV_MTU_4096, .timeout = 0});
    std::array<Peer, 2> servers = {Peer(1, client.options), Peer(1, client.options)};
    mlx5dv_sched_node* const root = Node(client);
    mlx5dv_sched_node* const gate = Node(client, Under(root, 1, 1));
    Owned<ibv_qp> spare = client.NewQp();
    for (const size_t i : {0, 1}) {
      client.qp.swap(spare);
      mlx5dv_sched_leaf* const leaf = Leaf(client, Under(gate, 7, 7));
      mlx5dv_sched_attr share = i == 0 ? first : second;
      share.parent = gate;
      servers[i].Connect(client.card());
      client.Connect(servers[i].card(), IBV_QPS_INIT);
      Require(Attach(client, leaf) == 0 && Modify(leaf, share) == 0, "attaching");
      client.Connect(servers[i].card());
      PostAtOnce(client, IBV_WR_RDMA_WRITE, 1, kPackets * 4096);
    }
    Require(Modify(gate, Under(root)) == 0, "opening the gate");
    Collect(client.send_cq, 2);
    for (const size_t i : {0, 1}) {
      client.remote = servers[i].card();
      packets[i] = DeparturesOf(client, kPackets);
    }
  }

  // Over the second half of the one that ends first.
  double RateOf(size_t which) const {
    const Departures& sooner =
        packets[packets[0].back().seconds < packets[1].back().seconds ? 0 : 1];
    const auto at = [&](const Departure& then) {
      return std::ranges::lower_bound(packets[which], then.seconds, {}, &Departure::seconds) -
             packets[which].begin();
    };
    return RateBetween(packets[which], at(sooner[kPackets / 2]), at(sooner[kPackets - 100]));
  }

  std::array<Departures, 2> packets;
};

mlx5dv_sched_attr Share(uint32_t weight, uint32_t mbps = 0) {
  return {nullptr, kWeight | kCeiling, weight, mbps, 0};
}

TEST_F(Mlx5dv, WeightsSplitThePort) {
  RestartWith({kMlx5});
  const Siblings siblings(Share(7), Share(3));
  EXPECT_THAT(siblings.RateOf(0), IsNear(70e9, 0.02));
  EXPECT_THAT(siblings.RateOf(1), IsNear(30e9, 0.02));
}

TEST_F(Mlx5dv, WhatACeilingLeavesGoesToTheSibling) {
  RestartWith({kMlx5});
  const Siblings siblings(Share(9, 20'000), Share(0));
  EXPECT_THAT(siblings.RateOf(0), IsNear(20e9, 0.01));
  EXPECT_THAT(siblings.RateOf(1), IsNear(80e9, 0.02));
}

TEST_F(Mlx5dv, TheLowerOfALimitAndACeilingHolds) {
  RestartWith({kMlx5});
  for (const uint32_t mbps : {100, 400}) {
    const ConnectedPair pair;
    ibv_qp_rate_limit_attr limit = {mbps * 1000, 0, 0, 0};
    ASSERT_EQ(ibv_modify_qp_rate_limit(pair.client.qp.get(), &limit), 0);
    ASSERT_EQ(Attach(pair.client, Leaf(pair.client, Under(Node(pair.client), 1, 200))), 0);
    ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 64 * 1024), 0);
    ASSERT_THAT(pair.client.NextSend(), HasStatus(IBV_WC_SUCCESS));
    EXPECT_THAT(SteadyRate(DeparturesOf(pair.client, 64)),
                IsNear(std::min(mbps, 200U) * 1e6, 0.01));
  }
}

TEST_F(Mlx5dv, AResponderLeafBoundsReadsUntilItIsDetached) {
  RestartWith({kMlx5});
  const ConnectedPair pair;
  mlx5dv_sched_node* const root = Node(pair.server);
  mlx5dv_sched_leaf* const leaf = Leaf(pair.server, Under(root, 1, 200));
  auto read = [&, sent = size_t{0}]() mutable {
    PostAtOnce(pair.client, IBV_WR_RDMA_READ, 1, 64 * 1024);
    Require(pair.client.NextSend().status == IBV_WC_SUCCESS, "reading");
    sent += 64;
    return RateBetween(DeparturesOf(pair.server, sent), sent - 32, sent - 1);
  };
  ASSERT_EQ(Attach(pair.server, leaf, nullptr), 0);
  EXPECT_GT(read(), 50e9);
  ASSERT_EQ(Attach(pair.server, nullptr, leaf), 0);
  ASSERT_EQ(Modify(leaf, {root, kWeight, 5, 0, 0}), 0);
  EXPECT_THAT(read(), IsNear(200e6, 0.01)) << "a change of weight must leave the ceiling";
  ASSERT_EQ(mlx5dv_sched_leaf_destroy(leaf), 0);
  EXPECT_THAT(read(), IsNear(200e6, 0.01)) << "it must outlive the leaf's handle";
  ASSERT_EQ(Attach(pair.server, nullptr), 0);
  EXPECT_GT(read(), 50e9);
}

}  // namespace
}  // namespace fauxnic::test
