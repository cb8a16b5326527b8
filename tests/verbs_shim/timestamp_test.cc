// Completion timestamps and the device's clock.

#include <chrono>

#include "tests/support/departures.h"
#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

struct Stamps {
  uint64_t ticks;
  uint64_t wall_ns;
};

// A queue pair that writes to another host.
struct Stamped : Peer {
  Stamped() : Peer(0) {
    ibv_cq_init_attr_ex attributes{};
    attributes.cqe = 16;
    attributes.wc_flags =
        IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;
    qp.reset();
    send_cq = Own(ibv_cq_ex_to_cq(ibv_create_cq_ex(context.get(), &attributes)));
    qp = NewQp();
    Connect(target.card());
    target.Connect(card());
  }

  uint64_t Clock() const {
    ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK, .raw_clock = {}};
    Require(ibv_query_rt_values_ex(context.get(), &values) == 0, "reading the clock");
    return values.raw_clock.tv_nsec;
  }

  Stamps NextStamps() const {
    auto* const cq = reinterpret_cast<ibv_cq_ex*>(send_cq.get());
    ibv_poll_cq_attr attributes{};
    while (ibv_start_poll(cq, &attributes) == ENOENT) {
    }
    const Stamps stamps = {ibv_wc_read_completion_ts(cq), ibv_wc_read_completion_wallclock_ns(cq)};
    ibv_end_poll(cq);
    return stamps;
  }

  Peer target{1};
};

uint64_t WallNanoseconds() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

using Timestamps = VerbsTest;

TEST_F(Timestamps, LieBetweenTheClocksBeforeAndAfter) {
  const Stamped peer;
  const Stamps before = {peer.Clock(), WallNanoseconds()};
  ASSERT_EQ(peer.Post(IBV_WR_RDMA_WRITE, 8), 0);
  const Stamps stamps = peer.NextStamps();
  EXPECT_GT(stamps.ticks, before.ticks);
  EXPECT_LE(stamps.ticks, peer.Clock());
  EXPECT_GT(stamps.wall_ns, before.wall_ns);
  EXPECT_LE(stamps.wall_ns, WallNanoseconds());
}

TEST_F(Timestamps, CountModelTimeAtTheReportedFrequency) {
  RestartWith({"nic.clock=250MHz", "network.link_rate=1Gbps"});
  const Stamped peer;
  ibv_device_attr_ex device{};
  ASSERT_EQ(ibv_query_device_ex(peer.context.get(), nullptr, &device), 0);
  EXPECT_EQ(device.hca_core_clock, 250'000);

  PostAtOnce(peer, IBV_WR_RDMA_WRITE, 2, 64 * 1024);
  const uint64_t first = peer.NextStamps().ticks;
  const uint64_t ticks = (peer.NextStamps().ticks - first) & device.completion_timestamp_mask;
  constexpr double kWireSeconds = 64 * (1024 + 82) * 8 / 1e9;
  EXPECT_NEAR(static_cast<double>(ticks) / 250e6, kWireSeconds, kWireSeconds * 0.02);
}

}  // namespace
}  // namespace fauxnic::test
