// Limits and groups in scenarios, and the figures that say how well they held.

#include <set>
#include <string>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/quantity.h"
#include "tests/support/scenario_runs.h"

namespace fauxnic {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr uint32_t kFrame = 4096 + 82 + 16;  // The largest of a write.

class Limits : public ScenarioRuns {
 protected:
  static std::string Stream(const std::string& keys) {
    return FlowOf(0, 1, "size='64KiB',depth=8," + keys);
  }
  static std::string GroupOf(const std::string& name, const std::string& keys = "") {
    return absl::StrCat("[[group]]\nname='", name, "'\n", keys, "\n");
  }
  static auto Near(double gbps, double fraction) { return DoubleNear(gbps, gbps * fraction); }

  std::vector<double> WireGbps(const std::string& text, Settings settings = {}) {
    settings.insert(settings.begin(), {"duration=1100us", "warmup=100us"});
    std::vector<double> rates;
    for (const FlowReport& flow : Run(text, settings).flows) {
      rates.push_back(flow.GbpsOf(flow.record->wire));
    }
    return rates;
  }
};

class EachScheduler : public Limits, public ::testing::WithParamInterface<const char*> {
 protected:
  static std::string Chosen() { return absl::StrCat("pacing.scheduler=", GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Limits, EachScheduler,
                         ::testing::Values("token-bucket", "timing-wheel", "exact"));

TEST_P(EachScheduler, LimitsHoldFrom100KbpsToLineRate) {
  for (const char* limit :
       {"100kbps", "7Mbps", "333Mbps", "10Gbps", "61Gbps", "99Gbps", "100Gbps"}) {
    const Rate rate = ParseRate(limit).value();
    const Time gap = rate.TimeFor(kFrame);
    const FlowReport flow =
        Run(Stream(absl::StrCat("rate_limit='", limit, "'")),
            {Chosen(), "warmup=" + FormatTime(50 * gap), "duration=" + FormatTime(1050 * gap)})
            .flows.at(0);
    EXPECT_THAT(flow.GbpsOf(flow.record->wire), Near(InGbps(rate), 0.01)) << limit;
    EXPECT_NEAR(flow.sender().pacing.RateError().value_or(1), 0, 0.01) << limit;
  }
}

TEST_P(EachScheduler, CappedFlowsGetTheirLimitsAndAnotherTheRest) {
  EXPECT_THAT(WireGbps(Stream("rate_limit='10Gbps'") + Stream("rate_limit='25Gbps'") + Stream(""),
                       {Chosen(), "nic.profile=cx5-100g"}),
              ElementsAre(Near(10, 0.01), Near(25, 0.01), Near(65, 0.01)));
}

TEST_P(EachScheduler, ALimitBoundsReadsAndSmallMessagesToo) {
  EXPECT_THAT(WireGbps(Stream("op='read',rate_limit='20Gbps'"), {Chosen()}),
              ElementsAre(Near(20, 0.01)));
  EXPECT_THAT(WireGbps(FlowOf(0, 1, "size='64B',depth=64,rate_limit='500Mbps'"), {Chosen()}),
              ElementsAre(Near(0.5, 0.01)));
}

TEST_P(EachScheduler, GroupsSplitByWeightAndHandOnWhatACeilingLeaves) {
  const std::string text = GroupOf("a", "weight=3") + GroupOf("b") +
                           GroupOf("a1", "parent='a'\nweight=4") + GroupOf("a2", "parent='a'") +
                           Stream("group='a1'") + Stream("group='a2'") +
                           Stream("group='b',copies=2");
  EXPECT_THAT(WireGbps(text, {Chosen()}),
              ElementsAre(Near(60, 0.02), Near(15, 0.02), Near(12.5, 0.02), Near(12.5, 0.02)));
  EXPECT_THAT(WireGbps(text, {Chosen(), "group.a.ceiling=50Gbps", "flow.0.rate_limit=20Gbps"}),
              ElementsAre(Near(20, 0.02), Near(30, 0.02), Near(25, 0.02), Near(25, 0.02)));
}

TEST_F(Limits, APriorityGoesFirstUpToItsLimitAndACeilingSpansPriorities) {
  const std::string text =
      GroupOf("g") + Stream("priority=5,rate_limit='70Gbps',group='g'") + Stream("group='g'");
  EXPECT_THAT(WireGbps(text), ElementsAre(Near(70, 0.01), Near(30, 0.02)));
  const std::vector<double> rates = WireGbps(text, {"group.g.ceiling=40Gbps"});
  EXPECT_THAT(rates[0] + rates[1], Near(40, 0.01));
  EXPECT_LT(rates[1], 1);
}

TEST_F(Limits, UngroupedFlowsCountTogetherAsOneGroupOfWeightOne) {
  EXPECT_THAT(WireGbps(GroupOf("g", "weight=4") + Stream("group='g'") + Stream("copies=2"),
                       {"pacing.scheduler=round-robin"}),
              ElementsAre(Near(80, 0.02), Near(10, 0.02), Near(10, 0.02)));
}

TEST_F(Limits, BurstsStayWithinEachSchedulersBound) {
  const auto burst = [&](const std::string& keys, Settings settings) {
    settings.insert(settings.end(), {"duration=1ms", "nic.profile=ideal"});
    const Report report = Run(Stream("rate_limit='10Gbps'," + keys) + Stream("copies=3"), settings);
    return report.flows.at(0).sender().pacing.largest_burst();
  };
  const auto within = [](uint64_t least, uint64_t most) {
    return ::testing::AllOf(::testing::Ge(least), ::testing::Le(most));
  };
  EXPECT_THAT(burst("", {"pacing.scheduler=exact"}), within(kFrame, 2 * kFrame));
  EXPECT_THAT(burst("", {}), within(kFrame, (2 * kFrame) + 313));
  EXPECT_THAT(burst("", {"pacing.timing-wheel.slot=40us"}), within(30'000, (2 * kFrame) + 50'000));
  EXPECT_THAT(burst("", {"pacing.scheduler=token-bucket"}), within(12'000, 16'384));
  EXPECT_THAT(burst("burst='100kB'", {"pacing.scheduler=token-bucket"}), within(95'000, 100'000));
}

// The slow flows fall due together, and keep the fast one waiting for 10 us each time.
TEST_F(Limits, AFlowMakesUpForAWaitAsFarAsItsBurstAllows) {
  const std::string text = Stream("rate_limit='60Gbps'") + Stream("rate_limit='1Gbps',copies=30");
  for (const char* scheduler : {"pacing.scheduler=timing-wheel", "pacing.scheduler=exact"}) {
    const Settings settings = {scheduler, "nic.profile=ideal", "duration=5ms", "warmup=1ms"};
    EXPECT_THAT(WireGbps(text, settings)[0], Near(60, 0.01));
    for (const char* bound : {"flow.0.burst=20kB", "pacing.catch_up=2us"}) {
      Settings bounded = settings;
      bounded.emplace_back(bound);
      const FlowReport flow = Run(text, bounded).flows.at(0);
      EXPECT_LT(flow.GbpsOf(flow.record->wire), 55);
      // It gains a packet's time if the one before it in the transmit buffer is gone.
      EXPECT_LE(flow.sender().pacing.largest_burst(), 20'000 + kFrame);
    }
  }
}

TEST_F(Limits, AWindowCountsBytesSoSmallMessagesFillThePort) {
  for (const char* control :
       {"pacing.congestion_control=hpcc", "pacing.congestion_control=swift"}) {
    EXPECT_GT(WireGbps(FlowOf(0, 1, "size='256B',depth=512"), {"nic.profile=ideal", control})[0],
              94);
  }
}

TEST_F(Limits, HpccTellsThePortsOfSprayedPacketsApart) {
  EXPECT_GT(
      WireGbps(FlowOf(0, 4, "size='1MiB',depth=2"),
               {"network.topology=leaf-spine", "network.hosts_per_leaf=4", "network.routing=spray",
                "nic.recovery=selective-repeat", "pacing.congestion_control=hpcc"})[0],
      90);
}

TEST_F(Limits, LatenessShowsAWheelsSlot) {
  const auto lateness = [&](const char* setting) {
    return Run(Stream("rate_limit='1Gbps'"), {"duration=20ms", "nic.profile=ideal", setting})
        .flows.at(0)
        .sender()
        .pacing.lateness();
  };
  EXPECT_EQ(lateness("pacing.scheduler=exact").max(), 0ns);
  const LatencyHistogram rounded = lateness("pacing.timing-wheel.slot=10us");
  EXPECT_NEAR(InNanoseconds(rounded.Percentile(0.5)), 5000, 300);
  EXPECT_NEAR(InNanoseconds(rounded.max()), 9900, 100);
}

TEST_F(Limits, RateErrorCountsAFullPortButNotIdleness) {
  const auto error = [&](const std::string& text) {
    return Run(text, {"duration=1ms", "warmup=100us", "network.link_delay=5us"})
        .flows.at(0)
        .sender()
        .pacing.RateError()
        .value_or(1);
  };
  EXPECT_NEAR(error(Stream("rate_limit='80Gbps',copies=2")), -0.375, 0.01);
  EXPECT_NEAR(error(FlowOf(0, 1, "size='64KiB',rate_limit='50Gbps'")), 0, 0.01);
}

TEST_F(Limits, APacedFlowsLatencyIsBlamedOnThePacer) {
  const std::string flow = FlowOf(0, 1, "size='1MiB',rate_limit='50Gbps'");
  EXPECT_LT(ShareOf(Delay::kPcie, Run(flow).flows.at(0)), 0.05);
  EXPECT_NEAR(ShareOf(Delay::kPacer, Run(flow).flows.at(0)), 0.5, 0.05);
}

TEST_F(Limits, ASchedulersCyclesBoundThePacketRate) {
  const std::string flows = FlowOf(0, 1, "size='8B',depth=2,copies=200");
  const Settings settings = {"duration=150us", "warmup=50us", "pacing.scheduler=exact",
                             "nic.profile=ideal", "nic.clock=100MHz"};
  const Report free = Run(flows, settings);
  Settings charging = settings;
  charging.emplace_back("nic.pacer.charges_cycles=true");
  const Report charged = Run(flows, charging);
  // Of 10 ns each, for a heap of 8 levels.
  EXPECT_NEAR(charged.pacer.cycles, 15'000, 50);
  EXPECT_NEAR(charged.pacer.decisions, 15'000.0 / 18, 10);
  EXPECT_EQ(charged.pacer.state_bytes, 200 * 16);
  EXPECT_GT(free.pacer.decisions, 10 * charged.pacer.decisions);
}

TEST_F(Limits, CopiesDrawTheirLimitsFromARangeByTheSeed) {
  const auto limits = [&](const Settings& settings) {
    std::vector<Rate> rates;
    for (const FlowSpec& flow :
         Load(Stream("copies=1000,rate_limit='1Mbps .. 5Mbps'"), settings).flows) {
      rates.push_back(flow.limit.value_or(RateLimit()).rate);
    }
    return rates;
  };
  const std::vector<Rate> drawn = limits({"flow.0.rate_steps=3"});
  EXPECT_THAT(
      std::set(drawn.begin(), drawn.end()),
      ElementsAre(Rate::BitsPerSecond(1e6), Rate::BitsPerSecond(3e6), Rate::BitsPerSecond(5e6)));
  EXPECT_EQ(limits({}), limits({}));
  EXPECT_NE(limits({}), limits({"seed=2"}));
  EXPECT_EQ(limits({"flow.0.rate_limit=none"}), std::vector<Rate>(1000));
}

TEST_F(Limits, CopiesCanStartOutOfStep) {
  const std::string text = Stream("copies=4,start='1us',stagger='8us'");
  EXPECT_EQ(Load(text).flows.at(0).start, 1us);
  EXPECT_EQ(Load(text).flows.at(3).start, 7us);
  EXPECT_THAT(ErrorOf(text, {"duration=8us"}), HasSubstr("beyond the end of the run"));
}

TEST_F(Limits, LimitsFillTheRateTableAndCongestionControlDoesNot) {
  const std::string text = Stream("rate_limit='1Gbps',copies=5") + Stream("rate_limit='2Gbps'");
  EXPECT_EQ(ErrorOf(text, {"nic.pacer.rate_table=2"}), "");
  EXPECT_EQ(ErrorOf(text, {"nic.pacer.rate_table=1", "flow.1.op=read"}), "");
  EXPECT_THAT(ErrorOf(text, {"nic.pacer.rate_table=1"}),
              HasSubstr("flow.flow1.rate_limit: the rate table of host 0 is full (ENOSPC)"));
  EXPECT_THAT(WireGbps(Stream(""), {"nic.pacer.rate_table=0", "pacing.congestion_control=hpcc"}),
              ElementsAre(Near(95, 0.01)));
  EXPECT_THAT(WireGbps(Stream("rate_limit='30Gbps'"), {"pacing.congestion_control=hpcc"}),
              ElementsAre(Near(30, 0.01)));
}

TEST_F(Limits, WhatCannotApplyIsRefused) {
  const std::string limited = Stream("rate_limit='1Gbps'");
  const std::string round_robin = "pacing.scheduler=round-robin";
  EXPECT_THAT(ErrorOf(limited, {round_robin}), HasSubstr("round-robin does no pacing"));
  EXPECT_THAT(ErrorOf(Stream(""), {round_robin, "pacing.congestion_control=dcqcn"}),
              HasSubstr("can't hold the rates that dcqcn sets"));
  EXPECT_THAT(ErrorOf(limited, {"flow.0.rate_limit=101Gbps"}), HasSubstr("of host 0's port"));
  EXPECT_THAT(ErrorOf(limited, {"flow.0.rate_limit=0Gbps"}), HasSubstr("out of range"));
  EXPECT_THAT(ErrorOf(limited, {"flow.0.rate_limit=10"}), HasSubstr("unit"));
  EXPECT_THAT(ErrorOf(limited, {"flow.0.rate_limit=2G..1G"}), HasSubstr("lowest rate to its"));
  EXPECT_THAT(ErrorOf(Stream("burst='1kB'")), HasSubstr("burst: needs a rate_limit"));
  EXPECT_THAT(ErrorOf(limited, {"pacing.timing-wheel.horizon=1ns"}), HasSubstr("times the slot"));
  EXPECT_THAT(ErrorOf(limited, {"pacing.hpcc.eat=1"}), HasSubstr("\"pacing.hpcc.eta\"?"));
  EXPECT_THAT(Load(Stream("op='read',rate_limit='100kbps'")).config.warnings,
              ElementsAre(HasSubstr("raise ack_timeout")));
  EXPECT_THAT(Load(limited, {"pacing.hpcc.eta=1"}).config.warnings,
              ElementsAre(HasSubstr("has no effect where hpcc isn't chosen")));
}

TEST_F(Limits, ABadTreeIsRefused) {
  const std::string text = GroupOf("gold") + GroupOf("tin", "parent='gold'") + Stream("name='tin'");
  EXPECT_EQ(ErrorOf(text), "");
  EXPECT_THAT(ErrorOf(text, {"flow.tin.group=golf"}), HasSubstr("did you mean \"gold\"?"));
  EXPECT_THAT(ErrorOf(text, {"group.gold.parent=tin"}), HasSubstr("in a circle"));
  EXPECT_THAT(ErrorOf(text, {"group.gold.weight=0"}), HasSubstr("out of range"));
  EXPECT_THAT(ErrorOf(text, {"nic.pacer.max_groups=1"}), HasSubstr("more groups than"));
  EXPECT_THAT(ErrorOf(GroupOf("gold") + text), HasSubstr("already taken"));
}

}  // namespace
}  // namespace fauxnic
