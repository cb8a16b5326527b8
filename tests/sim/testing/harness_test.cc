// The fixture and its helpers. What doesn't need the model holds on any device.

#include <arpa/inet.h>

#include <array>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>

#include <fauxnic/rma_endpoint.h>
#include <fauxnic/testing.h>
#include <rdma/rdma_cma.h>

namespace fauxnic::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

using Harness = FabricTest;

template <typename T>
std::string Explanation(const auto& matcher, const T& value) {
  ::testing::StringMatchResultListener listener;
  EXPECT_FALSE(::testing::ExplainMatchResult(matcher, value, &listener));
  return listener.str();
}

TEST_F(Harness, ASendReachesAReceive) {
  auto [client, server] = Connect();
  const Buffer room = server.Receive(10'000);
  client.Send(Pattern(5000), 42);
  EXPECT_THAT(client.NextCompletion(), AllOf(HasId(1), HasOpcode(IBV_WC_SEND)));
  EXPECT_THAT(server.NextCompletion(), AllOf(HasLength(5000), HasImmediate(42)));
  EXPECT_THAT(room, AllOf(Holds(Pattern(5000)), HoldsAt(5000, Bytes(5000))));
  EXPECT_FALSE(client.Poll());
}

TEST_F(Harness, AMessageMayBeEmpty) {
  auto [client, server] = Connect();
  server.Receive(0);
  client.Send({});
  EXPECT_THAT(server.NextCompletion(), AllOf(HasLength(0), Not(HasImmediate(0))));
}

TEST_F(Harness, WritesAndReadsReachABuffer) {
  auto [client, server] = Connect();
  const Buffer target = server.host().Hold(Pattern(300, 1));
  client.Write(Pattern(100, 2), target, 200);
  const Buffer copy = client.Read(target);
  EXPECT_THAT(client.NextCompletion(), HasOpcode(IBV_WC_RDMA_WRITE));
  EXPECT_THAT(client.NextCompletion(), AllOf(HasId(2), HasOpcode(IBV_WC_RDMA_READ)));
  EXPECT_THAT(copy, AllOf(Holds(Pattern(200, 1)), HoldsAt(200, Pattern(100, 2))));
}

TEST_F(Harness, ABufferAllowsNoMoreThanItsBytesAndItsAccess) {
  for (const auto& [size, access] :
       {std::pair<size_t, int>(99, kAllAccess), {100, IBV_ACCESS_REMOTE_READ}}) {
    auto [client, server] = Connect();
    const Buffer target = server.host().Allocate(size, access);
    client.Write(Pattern(100), target);
    EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_REM_ACCESS_ERR));
  }
}

TEST_F(Harness, ABuffersKeyEndsWithIt) {
  rma::Endpoint client(host(0).pd());
  rma::Endpoint server(host(1).pd());
  rma::Connect(client, server);
  const rma::RemoteSegment gone = host(1).Allocate(8).remote();
  const Buffer source = host(0).Allocate(8);
  ASSERT_EQ(client.Write(source.local(), gone), rma::Outcome::kPosted);
  std::optional<rma::Completion> completion;
  ASSERT_TRUE(RunUntil([&] { return (completion = client.Poll()).has_value(); }));
  EXPECT_EQ(completion->status, IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Harness, SendWithoutAReceiveFailsOnceRnrRetriesRunOut) {
  auto [client, server] = Connect({.rnr_retry = 2});
  client.Send(Pattern(64));
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RNR_RETRY_EXC_ERR));
  EXPECT_EQ(server.counters().rnr_naks_sent, 3);
  EXPECT_EQ(client.counters().rnr_naks_received, 3);
  EXPECT_EQ(server.counters().packets_received, 3);
}

TEST_F(Harness, RetriesRunOutWhenTheirTimeoutsHavePassed) {
  NeedModel();
  Peer client = Connect({.timeout = 18, .retry_cnt = 3}).first;
  const auto start = now();
  client.Send(Pattern(8));
  EXPECT_FALSE(RunUntil([&] { return client.Poll().has_value(); }, 4s));
  EXPECT_THAT(client.NextCompletion(), HasStatus(IBV_WC_RETRY_EXC_ERR));
  EXPECT_NEAR((now() - start) / 1us, 4 * (4096ns * (1 << 18)) / 1us, 100);
  EXPECT_EQ(client.counters().timeouts, 4);
}

TEST_F(Harness, AnHourPassesBetweenTwoSends) {
  NeedModel();
  auto [client, server] = Connect();
  for (const auto pause : {1h, 0h}) {
    server.Receive(8);
    client.Send(Pattern(8));
    EXPECT_THAT(server.NextCompletion(), Succeeded());
    AdvanceTime(pause);
  }
  EXPECT_EQ(now() / 1s, 3600);
}

TEST_F(Harness, TheModelWorksWhileTimeAdvances) {
  auto [client, server] = Connect();
  const Buffer target = server.host().Allocate(1 << 16);
  client.Write(Pattern(1 << 16), target);
  AdvanceTime(on_model() ? 100us : 1s);
  EXPECT_THAT(target, Holds(Pattern(1 << 16)));
}

TEST_F(Harness, RunUntilSeesMemoryChange) {
  auto [client, server] = Connect();
  const Buffer flag = server.host().Allocate(1);
  EXPECT_FALSE(RunUntil([&] { return *flag.data() != 0; }, 1ms));
  client.Write({1}, flag);
  EXPECT_TRUE(RunUntil([&] { return *flag.data() != 0; }));
}

TEST_F(Harness, BeginsWithAFabricOfItsOwn) { EXPECT_EQ(host(0).counters().packets_sent, 0); }

TEST_F(Harness, OptionsChooseTheFabric) {
  Restart({.hosts = 4, .arguments = {"--set=network.link_rate=1Gbps"}});
  auto [client, server] = Connect({.client_host = 3, .server_host = 2});
  EXPECT_EQ(client.host().address(), "127.0.0.4");
  const Buffer target = server.host().Allocate(1'250'000);
  client.Write(Pattern(target.size()), target);
  const auto start = now();
  EXPECT_THAT(client.NextCompletion(), Succeeded());
  EXPECT_EQ((now() - start) / 1ms, 10);
  EXPECT_EQ(host(0).counters().packets_received, 0);
}

TEST_F(Harness, WorksInRealTimeAndWithoutATrace) {
  Restart({.virtual_time = false, .trace = false});
  auto [client, server] = Connect();
  server.Receive(8);
  client.Send(Pattern(8));
  EXPECT_THAT(server.NextCompletion(), HasLength(8));
}

TEST_F(Harness, CodeThatOpensADeviceGetsThatOfTheHostEntered) {
  for (const int number : {1, 0}) {
    host(number).Enter();
    const Host other = host(1 - number);
    const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> devices(ibv_get_device_list(nullptr),
                                                                       ibv_free_device_list);
    const std::unique_ptr<ibv_context, int (*)(ibv_context*)> context(ibv_open_device(*devices),
                                                                      ibv_close_device);
    ibv_gid gid{};
    ASSERT_EQ(ibv_query_gid(context.get(), 1, other.gid_index(), &gid), 0);
    EXPECT_EQ(std::to_array(gid.raw), std::to_array(host(number).gid().raw));
  }
}

// librdmacm opens a device once, and keeps it.
TEST_F(Harness, RdmaCmWorksOnOneFabricAfterAnother) {
  for (int fabric = 0; fabric < 3; ++fabric, Restart({})) {
    rdma_cm_id* id = nullptr;
    ASSERT_EQ(rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP), 0);
    sockaddr_in target{};
    target.sin_family = AF_INET;
    target.sin_addr.s_addr = inet_addr(host(1).address().c_str());
    ASSERT_EQ(rdma_resolve_addr(id, nullptr, reinterpret_cast<sockaddr*>(&target), 2000), 0);
    ibv_qp_init_attr recipe{};
    recipe.qp_type = IBV_QPT_RC;
    recipe.cap = {1, 1, 1, 1, 0};
    ASSERT_EQ(rdma_create_qp(id, nullptr, &recipe), 0);
    rdma_destroy_qp(id);
    rdma_destroy_id(id);
  }
}

TEST_F(Harness, AHelperThatFailsSaysWhy) {
  EXPECT_THAT([&] { host(2); }, ThrowsMessage<std::out_of_range>(HasSubstr("no host 2")));
  EXPECT_THAT([&] { Connect({.depth = 0}); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("depth")));
  Peer server = Connect({.depth = 1}).second;
  EXPECT_THAT([&] { server.NextCompletion(5ms); },
              ThrowsMessage<std::runtime_error>(HasSubstr("no completion in 5000 us")));
  const auto overfill = [&] {
    for (int i = 0; i < 1000; ++i) server.Receive(1);
  };
  EXPECT_THAT(overfill, ThrowsMessage<std::system_error>(HasSubstr("full queue")));
}

TEST(HarnessMatchers, SayWhatDiffers) {
  EXPECT_EQ(Explanation(Holds(Bytes{1, 2, 3, 4}), Bytes{1, 9, 3, 8}),
            "whose byte 1 is 9, not 2; 2 bytes differ");
  EXPECT_EQ(Explanation(HoldsAt(3, std::string("abc")), std::string("---ab")),
            "which ends after 5 bytes");
  EXPECT_THAT((std::array<uint16_t, 2>{0, 0x0201}), HoldsAt(2, Bytes{1, 2}));

  Completion flushed{};
  flushed.status = IBV_WC_WR_FLUSH_ERR;
  EXPECT_THAT(Explanation(Succeeded(), flushed), HasSubstr("Flushed"));
  EXPECT_THAT(::testing::PrintToString(flushed), HasSubstr("Flushed"));
  EXPECT_THAT(flushed, AllOf(HasId(0), Not(HasLength(0)), Not(HasOpcode(IBV_WC_SEND))));
}

}  // namespace
}  // namespace fauxnic::testing
