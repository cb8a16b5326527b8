// The clock policy, the SystemC host and the latency histogram.

#include <vector>

#include <gtest/gtest.h>

#include "sim/fabric/systemc_host.h"
#include "sim/live/clock_policy.h"
#include "sim/report/latency_histogram.h"

namespace fauxnic {
namespace {

TEST(RealClock, FollowsTheWallClockWhileTheModelKeepsUp) {
  RealClock clock(1000);
  EXPECT_EQ(clock.Horizon(6000, kNever), 5us);
  EXPECT_EQ(clock.Horizon(9000, 7us), 8us);
}

TEST(RealClock, WritesOffAStallSoThatLaterTimersKeepTheirDistance) {
  constexpr int64_t kTenSeconds = 10'000'000'000;
  RealClock clock(0);
  EXPECT_EQ(clock.Horizon(kTenSeconds, 1ms), 1ms + RealClock::kSlack);
  EXPECT_EQ(clock.Horizon(kTenSeconds + 1000, 67ms), 1ms + RealClock::kSlack + 1us);
}

TEST(SystemcHost, RunsTheModelAsFarAsItsStimulusSays) {
  struct Script final : Stimulus {
    std::optional<Time> Step() override {
      if (horizons.empty()) return std::nullopt;
      const Time horizon = horizons.back();
      horizons.pop_back();
      return horizon;
    }
    std::vector<Time> horizons = {3us, 1us, 1us};
  } script;
  EventQueue events;
  int ticks = 0;
  Timer tick(events, [&] {
    ++ticks;
    tick.Set(events.now() + 100ns);
  });
  tick.Set(100ns);
  RunUnderSystemC(events, script);
  EXPECT_EQ(ticks, 30);
  EXPECT_EQ(events.now(), 3us);
}

TEST(LatencyHistogram, GivesPercentilesWithinOnePercent) {
  LatencyHistogram histogram;
  for (int i = 1; i <= 10000; ++i) histogram.Add(i * 1ns);
  EXPECT_NEAR(InNanoseconds(histogram.Percentile(0.5)), 5000, 50);
  EXPECT_NEAR(InNanoseconds(histogram.Percentile(0.99)), 9900, 99);
  EXPECT_EQ(histogram.Percentile(1), 10us);
}

}  // namespace
}  // namespace fauxnic
