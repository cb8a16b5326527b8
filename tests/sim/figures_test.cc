// The figures by which runs are compared: slowdown, fairness, pause time and the timeline.

#include <algorithm>
#include <numeric>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sim/report/histogram.h"
#include "tests/support/scenario_runs.h"

namespace fauxnic {
namespace {

using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::IsEmpty;
using ::testing::Optional;
using ::testing::SizeIs;

TEST(Histogram, HasPercentilesToWithinOnePercentAtEveryScale) {
  for (const uint64_t scale : {uint64_t{1}, uint64_t{12345}, UINT64_MAX / 1000}) {
    Histogram histogram;
    for (uint64_t i = 1; i <= 1000; ++i) histogram.Add(i * scale);
    for (const uint64_t rank : {1, 500, 990}) {
      const uint64_t found = histogram.Percentile(static_cast<double>(rank) / 1000);
      EXPECT_GE(found, rank * scale);
      EXPECT_LE(found - (rank * scale), rank * scale / 100);
    }
    EXPECT_EQ(histogram.Percentile(1), 1000 * scale);
  }
  EXPECT_THAT(Histogram().Distribution(), IsEmpty());
}

TEST(Histogram, ADistributionIsShortAndResolvesTheTail) {
  constexpr uint64_t kSamples = 1'000'000;
  Histogram histogram;
  for (uint64_t i = 1; i <= kSamples; ++i) histogram.Add(1000 * kSamples / i);
  const std::vector<Histogram::Point> points = histogram.Distribution();
  EXPECT_LE(points.size(), 200);
  EXPECT_EQ(std::ranges::adjacent_find(points, std::greater_equal(), &Histogram::Point::value),
            points.end());
  EXPECT_GE(std::ranges::count_if(points, [](auto point) { return point.fraction > 0.999; }), 40);
  for (const auto [value, fraction] : points) {
    EXPECT_NEAR(1 - fraction, 1000.0 / static_cast<double>(value + 1), 2.0 / kSamples);
  }
  EXPECT_EQ(points.back().value, 1000 * kSamples);
  EXPECT_EQ(points.back().fraction, 1);
}

class RunFigures : public ScenarioRuns {
 protected:
  std::optional<double> SlowdownAlone(const std::string& keys, const Settings& settings = {}) {
    return Run(FlowOf(0, 1, keys), settings).flows.at(0).Slowdown();
  }

  static std::string Endless(HostId source, HostId destination, const std::string& keys = "") {
    return FlowOf(source, destination, "size='64KiB',depth=8," + keys);
  }
};

auto IsNear(double value, double error) { return Optional(DoubleNear(value, error)); }

TEST_F(RunFigures, ALoneMessageHasASlowdownOfOne) {
  for (const char* profile : {"generic", "ideal", "cx3-40g", "cx5-100g", "cx6-200g"}) {
    for (const char* operation : {"write", "send", "read"}) {
      for (const int size : {1, 100, 1000, 4097, 9000, 33'000, 700'001, 30'000'000}) {
        const std::string keys = absl::StrCat("op='", operation, "',size='", size, "B'");
        EXPECT_THAT(SlowdownAlone(keys, {absl::StrCat("nic.profile=", profile)}), IsNear(1, 0.03))
            << profile << " " << keys;
      }
    }
  }
}

TEST_F(RunFigures, SoHasEveryOtherKindOfLoneFlow) {
  for (const char* keys :
       {"size='0B'", "size='230B',inline='1KiB'", "op='fetch-add',count=5000,depth=4",
        "size='8B',count=20001,depth=20,batch=7", "size='8B',count=20001,depth=20,signal_every=15",
        "size='100kB',count=300,depth=3", "size='5MB',count=9,depth=2",
        "size='64B',count=2000,pattern='ping-pong',op='send'",
        "size='10MB',register=true,wait='interrupt',start='1ms'"}) {
    EXPECT_THAT(SlowdownAlone(keys), IsNear(1, 0.02)) << keys;
  }
  EXPECT_THAT(Run(FlowOf(0, 0, "size='1MB'")).flows.at(0).Slowdown(), IsNear(1, 0.02));
  EXPECT_THAT(SlowdownAlone("size='1MB'", {"network.topology=pair"}), IsNear(1, 0.02));
}

TEST_F(RunFigures, AnIdealTimeIsThatOfTheFlowsOwnPath) {
  const Report report = Run(FlowOf(0, 1, "size='3MB'") + FlowOf(2, 7, "size='3MB'"),
                            {"network.topology=leaf-spine", "network.hosts_per_leaf=4",
                             "network.uplink_rate=10Gbps", "network.link_delay=2us"});
  EXPECT_GT(report.flows[1].completion_time, 2400us);
  for (const FlowReport& flow : report.flows) EXPECT_THAT(flow.Slowdown(), IsNear(1, 0.02));
}

TEST_F(RunFigures, SharingAndLossSlowAFlowDown) {
  const Report shared = Run(FlowOf(1, 0, "size='4MB'") + FlowOf(2, 0, "size='4MB'"));
  for (const FlowReport& flow : shared.flows) EXPECT_THAT(flow.Slowdown(), IsNear(2, 0.05));
  EXPECT_GT(SlowdownAlone("size='4MB'", {"network.loss=0.02"}), 1.1);
  EXPECT_EQ(SlowdownAlone("size='4MB'", {"duration=1ms"}), std::nullopt);
}

TEST_F(RunFigures, AnIdealTimeIsTheSameUnderEveryPolicy) {
  const std::string flow = FlowOf(0, 1, "size='300kB'");
  const std::optional<Time> ideal = Run(flow).flows.at(0).ideal_completion_time;
  ASSERT_NE(ideal, std::nullopt);
  for (const char* policy : {"pacing.scheduler=round-robin", "pacing.scheduler=exact",
                             "pacing.congestion_control=hpcc", "flow.0.rate_limit=1Gbps"}) {
    EXPECT_EQ(Run(flow, {policy}).flows.at(0).ideal_completion_time, ideal) << policy;
  }
  EXPECT_GT(SlowdownAlone("size='300kB',rate_limit='1Gbps'"), 50);
}

TEST_F(RunFigures, FairnessOfLongFlowsIsJainsIndexOfTheirGoodput) {
  const Report report =
      Run(Endless(1, 0) + Endless(2, 0) + Endless(3, 4), {"duration=3ms", "warmup=1ms"});
  double sum = 0;
  double squares = 0;
  for (const FlowReport& flow : report.flows) {
    sum += GoodputOf(flow);
    squares += GoodputOf(flow) * GoodputOf(flow);
  }
  EXPECT_THAT(report.fairness, IsNear(sum * sum / (3 * squares), 0.001));
  EXPECT_THAT(report.fairness, IsNear(8.0 / 9, 0.01));
}

TEST_F(RunFigures, FairnessComparesOnlyFlowsThatRunTogether) {
  const std::string alone_later = FlowOf(3, 0, "size='4MB',start='2ms'");
  const std::string first = FlowOf(1, 0, "size='4MB'");
  EXPECT_GT(Run(first + FlowOf(2, 0, "size='4MB'") + alone_later).fairness, 0.99);
  EXPECT_EQ(Run(first + alone_later).fairness, std::nullopt);
  // The higher priority starves the other for as long as both run.
  EXPECT_THAT(Run(first + FlowOf(2, 0, "size='4MB',priority=3")).fairness, IsNear(0.5, 0.03));
}

TEST_F(RunFigures, ATimelineHoldsEveryByteHoweverLongTheRun) {
  for (const auto& [start, interval] : {std::pair("1ms", 10us), std::pair("1s", 2560us)}) {
    const Report report = Run(FlowOf(0, 1, "size='1MB'") +
                              FlowOf(2, 1, absl::StrCat("size='3MB',start='", start, "'")));
    const Timeline timeline = report.timeline.value_or(Timeline());
    const size_t length = timeline.goodput_gbps.size();
    EXPECT_EQ(timeline.interval, interval);
    EXPECT_EQ(length, (timeline.end / interval) + 1);
    EXPECT_THAT(timeline.fairness, AllOf(SizeIs(length), Each(std::nullopt)));
    ASSERT_THAT(timeline.goodput_gbps_by_flow, AllOf(SizeIs(2), Each(SizeIs(length))));
    const auto bytes_of = [&](const std::vector<double>& gbps) {
      const double whole = std::accumulate(gbps.begin(), gbps.end() - 1, 0.0);
      return ((whole * InNanoseconds(timeline.interval)) +
              (gbps.back() * InNanoseconds(timeline.end % timeline.interval))) /
             8;
    };
    EXPECT_NEAR(bytes_of(timeline.goodput_gbps), 4e6, 1);
    EXPECT_NEAR(bytes_of(timeline.goodput_gbps_by_flow[1]), 3e6, 1);
  }
}

TEST_F(RunFigures, ATimelineIsAsIfItsIntervalHadNeverDoubled) {
  const std::string flows = FlowOf(1, 0, "size='1MB',copies=17") + FlowOf(2, 0, "size='9MB'");
  const Timeline doubled = Run(flows, {"sample_interval=1us"}).timeline.value_or(Timeline());
  const Timeline direct = Run(flows, {"sample_interval=8us"}).timeline.value_or(Timeline());
  ASSERT_EQ(doubled.interval, 8us);
  EXPECT_EQ(doubled.goodput_gbps, direct.goodput_gbps);
  EXPECT_EQ(doubled.longest_queue_bytes, direct.longest_queue_bytes);
  EXPECT_EQ(doubled.fairness, direct.fairness);
  EXPECT_THAT(doubled.goodput_gbps_by_flow, IsEmpty());
}

// Four senders share one link, so each must be paused for three quarters of the time.
TEST_F(RunFigures, PausesLastForAsLongAsTheSendersMustWait) {
  const Report report = Run("[[workload]]\nkind = 'incast'\nsize = '1MiB'\ndepth = 8\n",
                            {"network.hosts=5", "network.pfc.pause_above=100kB", "duration=4ms"});
  EXPECT_NEAR(report.statistics.pause_clock().NanosecondsBy(4ms), 3 * 4e6, 0.02 * 3 * 4e6);
  const Timeline timeline = report.timeline.value_or(Timeline());
  ASSERT_THAT(timeline.paused_links, SizeIs(400));
  EXPECT_NEAR(std::reduce(timeline.paused_links.begin(), timeline.paused_links.end()) / 400, 3,
              0.1);
  EXPECT_NEAR(timeline.longest_queue_bytes.back(), 400'000, 80'000);
}

TEST_F(RunFigures, TheLatenciesAreThoseOfEveryFlowAfterTheWarmUp) {
  const Report report =
      Run(Endless(1, 0) + FlowOf(2, 3, "size='8B'"), {"duration=1ms", "warmup=300us"});
  const LatencyHistogram& bulk = report.flows[0].record->latency;
  const Histogram& all = report.statistics.latencies();
  EXPECT_EQ(all.count(), bulk.count() + report.flows[1].record->latency.count());
  EXPECT_EQ(Time(all.max()), bulk.max());
}

}  // namespace
}  // namespace fauxnic
