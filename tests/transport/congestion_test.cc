// Each congestion control gets scripted signals, and is checked against the equations of
// docs/congestion.md, with its default settings.

#include <array>
#include <cmath>
#include <vector>

#include <gtest/gtest.h>

#include "transport/congestion/dcqcn.h"
#include "transport/congestion/dcqcn_hpcc.h"
#include "transport/congestion/hpcc.h"
#include "transport/congestion/swift.h"
#include "transport/congestion/timely.h"

namespace fauxnic {
namespace {

constexpr double kGain = 1.0 / 256;
constexpr double kTolerance = 1e-8;  // In Gb/s.

// Its bandwidth-delay product is 125 packets.
constexpr CongestionControl::Context kContext = {
    .port_rate = Rate::Gbps(100), .mtu = 1000, .base_round_trip = 10us};

template <typename Control>
class Scripted : public ::testing::Test {
 protected:
  double Gbps() const { return InGbps(control.allowance().rate.value_or(Rate())); }
  double Packets() const {
    return static_cast<double>(control.allowance().window_bytes.value_or(0)) / kContext.mtu;
  }
  double GbpsAt(Time now) {
    control.OnSent(now, 0);
    return Gbps();
  }

  // An acknowledgement that ends a round trip, unless it is `within` one.
  AckSample NextAck(bool within = false) {
    acknowledged += within ? 1 : 101;
    return {.packets = 1, .acknowledged = acknowledged, .next_to_send = acknowledged + 100};
  }

  typename Control::Settings settings;
  Control control{settings, kContext};
  uint64_t acknowledged = 0;
};

using DcqcnOfThePaper = Scripted<Dcqcn>;

TEST_F(DcqcnOfThePaper, ANoticeCutsAtOnceByTheAlphaFromBeforeIt) {
  EXPECT_EQ(GbpsAt(1ms), 100);
  control.OnCongestionNotice(1ms);
  EXPECT_EQ(Gbps(), 50);

  // Two periods pass: each brings half of the way back, and lowers alpha.
  control.OnCongestionNotice(1ms + 120us);
  const double alpha = std::pow(1 - kGain, 2);
  const double cut = 87.5 * (1 - (alpha / 2));
  EXPECT_NEAR(Gbps(), cut, kTolerance);
  control.OnCongestionNotice(1ms + 170us);
  EXPECT_NEAR(Gbps(), cut * (1 - ((((1 - kGain) * alpha) + kGain) / 2)), kTolerance);
}

TEST_F(DcqcnOfThePaper, RecoveryIsFastThenAdditiveAndHyperOnlyWithBothCounters) {
  control.OnCongestionNotice(0us);
  control.OnCongestionNotice(0us);
  double rate = 25;
  double target = 50;
  const auto after_a_step_of = [&](double step) { return rate = (rate + (target += step)) / 2; };
  for (int period = 1; period <= 7; ++period) {
    EXPECT_NEAR(GbpsAt((period * 55us) - 1ns), rate, kTolerance);
    EXPECT_NEAR(GbpsAt(period * 55us), after_a_step_of(period <= 5 ? 0 : 0.04), kTolerance);
  }
  for (int count = 1; count <= 7; ++count) {
    control.OnSent(7 * 55us, 10'000'000);
    EXPECT_NEAR(Gbps(), after_a_step_of(count <= 5 ? 0.04 : (count - 5) * 0.4), kTolerance);
  }
}

TEST_F(DcqcnOfThePaper, StaysBetweenItsLowestRateAndThePorts) {
  for (int i = 0; i < 20; ++i) control.OnCongestionNotice(0us);
  EXPECT_EQ(Gbps(), 0.1);
  EXPECT_EQ(GbpsAt(3600s), 100);
}

using DcqcnOfHpccsSimulator = Scripted<DcqcnOfHpcc>;

TEST_F(DcqcnOfHpccsSimulator, CutsOnItsTimerByTheAlphaFromAfterTheNotice) {
  control.OnCongestionNotice(500ns);
  EXPECT_EQ(GbpsAt(4499ns), 100);
  double alpha = std::pow(1 - kGain, 4);
  double rate = 100 * (1 - (alpha / 2));
  EXPECT_NEAR(GbpsAt(4500ns), rate, kTolerance);
  EXPECT_NEAR(GbpsAt(9us), rate, kTolerance);

  // Two notices within one tick of alpha count once, and within one of the decrease timer too.
  for (const Time time : {Time(9600ns), Time(9700ns), Time(11600ns)}) {
    control.OnCongestionNotice(time);
  }
  for (int tick = 5; tick <= 12; ++tick) {
    alpha = ((1 - kGain) * alpha) + (tick == 10 || tick == 12 ? kGain : 0);
  }
  rate *= 1 - (alpha / 2);
  EXPECT_NEAR(GbpsAt(12500ns), rate, kTolerance);
  // No increase came between the cuts, so the target is still the port's rate.
  EXPECT_NEAR(GbpsAt(12500ns + 300us), (rate + 100) / 2, kTolerance);
}

TEST_F(DcqcnOfHpccsSimulator, RecoveryIsFastOnceAdditiveOnceAndThenHyper) {
  control.OnCongestionNotice(0us);
  double target = GbpsAt(304us);
  control.OnCongestionNotice(305us);
  double rate = GbpsAt(308us);
  EXPECT_LT(rate, target);
  Time now = 308us;
  for (const double step : {0.0, 0.02, 0.2, 0.2}) {
    rate = (rate + (target += step)) / 2;
    EXPECT_NEAR(GbpsAt(now += 300us), rate, kTolerance);
  }
  EXPECT_EQ(GbpsAt(3600s), 100);
}

class TimelyTest : public Scripted<Timely> {
 protected:
  double GbpsAfter(Time rtt, bool within = false) {
    AckSample sample = NextAck(within);
    sample.round_trip = rtt;
    control.OnAck({}, sample);
    return Gbps();
  }
};

TEST_F(TimelyTest, BetweenItsThresholdsItFollowsTheSmoothedGradient) {
  EXPECT_EQ(GbpsAfter(100us), 100);
  EXPECT_EQ(GbpsAfter(400us, true), 100);
  const double change = 0.875 * 10;
  double rate = 100 * (1 - (0.8 * change / 20));
  EXPECT_NEAR(GbpsAfter(110us), rate, kTolerance);
  rate *= 1 - (0.8 * ((0.125 * change) + (0.875 * 2)) / 20);
  EXPECT_NEAR(GbpsAfter(112us), rate, kTolerance);
  for (int round = 1; round <= 7; ++round) {
    rate += round <= 5 ? 0.1 : 0.5;
    EXPECT_NEAR(GbpsAfter(112us - (round * 1us)), rate, kTolerance);
  }
}

TEST_F(TimelyTest, OutsideThemItIgnoresTheGradient) {
  GbpsAfter(2ms);
  EXPECT_NEAR(GbpsAfter(1ms), 100 * (1 - (0.8 * 0.5)), kTolerance);
  EXPECT_NEAR(GbpsAfter(10us), 60.1, kTolerance);
  GbpsAfter(10us);
  GbpsAfter(10us);
  EXPECT_NEAR(GbpsAfter(49us), 60.4, kTolerance);
  EXPECT_EQ(GbpsAfter(499us), 1);
}

class SwiftTest : public Scripted<Swift> {
 protected:
  double PacketsAfter(Time now, Time rtt, uint64_t packets = 1) {
    AckSample sample = NextAck();
    sample.bytes = packets * kContext.mtu;
    sample.round_trip = rtt;
    sample.switches = 3;
    control.OnAck(now, sample);
    return Packets();
  }
};

TEST_F(SwiftTest, GrowsUnderItsTargetAndShrinksOnceARoundTripAboveIt) {
  EXPECT_EQ(Packets(), 125);
  EXPECT_FALSE(control.allowance().rate);
  const double window = 125 + (25.0 / 125);
  EXPECT_NEAR(PacketsAfter(100us, 17999ns, 25), window, 1e-3);  // The target is 10 + 5 + 3 us.
  const double cut = window * (1 - (0.8 * 2 / 20));
  EXPECT_NEAR(PacketsAfter(200us, 20us), cut, 1e-3);
  EXPECT_NEAR(PacketsAfter(219us, 20us), cut, 1e-3);
  EXPECT_NEAR(PacketsAfter(2ms, 1ms), cut / 2, 1e-3);
  EXPECT_EQ(PacketsAfter(3ms, 1us, 1'000'000), 250);
}

TEST_F(SwiftTest, ASmallWindowRaisesTheTargetAndUnderAPacketIsARate) {
  for (int round = 1; round <= 8; ++round) PacketsAfter(round * 1ms, 1ms);
  double window = 125.0 / 256;
  EXPECT_EQ(Packets(), 1);
  EXPECT_NEAR(Gbps(), window * 8000 / 1e6, kTolerance);

  const double target = 18 + (25 * ((1 / std::sqrt(window)) - 0.1) / (std::sqrt(10) - 0.1));
  PacketsAfter(10ms, 40us);
  window *= 1 - (0.8 * (40 - target) / 40);
  EXPECT_NEAR(Gbps(), window * 8000 / 40e3, kTolerance);
  EXPECT_NEAR(PacketsAfter(11ms, 25us), window + 1, 1e-3);
}

TEST_F(SwiftTest, ALossHalvesTheWindowAndFiveTimeoutsResetIt) {
  control.OnLoss(1ms, false);
  control.OnLoss(1ms + 1us, false);
  EXPECT_EQ(Packets(), 62.5);
  for (int timeout = 1; timeout <= 4; ++timeout) control.OnLoss(timeout * 1s, true);
  EXPECT_NEAR(Packets(), 62.5 / 16, 1e-3);
  control.OnLoss(5s, true);
  EXPECT_NEAR(Gbps(), 0.001 * 8000 / 10e3, kTolerance);
}

class HpccTest : public Scripted<Hpcc> {
 protected:
  static constexpr uint64_t kIgnored = uint64_t{2} * (1000 + 160);

  HpccTest() { GbpsAfter(0us, 0, 0); }

  // The second of two hops sends at this fraction of its 100 Gb/s. The first is nearly idle.
  double GbpsAfter(Time span, double busy, uint64_t queue_bytes, bool within = false) {
    for (HopReport& hop : hops_) hop.time += span;
    hops_[0].bytes_sent += 100;
    hops_[1].bytes_sent += std::lround(busy * InNanoseconds(span) * 12.5);
    hops_[1].queue_bytes = queue_bytes;
    AckSample sample = NextAck(within);
    sample.telemetry = hops_;
    control.OnAck({}, sample);
    return Gbps();
  }

 private:
  std::array<HopReport, 2> hops_ = {
      {{.link_rate = Rate::Gbps(400)},
       {.link_rate = Rate::Gbps(100), .bytes_sent = UINT32_MAX - 1000, .port = 1}}};
};

TEST_F(HpccTest, ScalesByTheBusiestHopsRateAndStandingQueue) {
  EXPECT_EQ(Packets(), 125);
  // A queue counts once two reports in a row show it.
  double reference = (100 * 0.95) + 0.04;
  EXPECT_NEAR(GbpsAfter(10us, 1, kIgnored + 125'000), reference, kTolerance);
  reference = (reference * 0.95 / 1.5) + 0.04;
  EXPECT_NEAR(GbpsAfter(20us, 1, kIgnored + 62'500), reference, kTolerance);
  EXPECT_NEAR(Packets(), reference * 1.25, 1e-3);
  EXPECT_NEAR(GbpsAfter(10us, 0.8, kIgnored), (reference * 0.95 / 0.8) + 0.04, kTolerance);
}

TEST_F(HpccTest, WithinARoundTripEachAckStartsFromTheSameReference) {
  double utilisation = 1;
  for (int ack = 0; ack < 3; ++ack) {
    utilisation = (0.8 * utilisation) + (0.2 * 1.2);
    EXPECT_NEAR(GbpsAfter(2us, 1.2, 0, true), (100 * 0.95 / utilisation) + 0.04, kTolerance);
  }
}

TEST_F(HpccTest, WithRoomItAddsForMaxStageRoundsAndThenScales) {
  settings.max_stage = 2;
  const double cut = GbpsAfter(10us, 1.9, 0);
  EXPECT_NEAR(GbpsAfter(10us, 0.76, 0), cut + 0.04, kTolerance);
  EXPECT_NEAR(GbpsAfter(10us, 0.76, 0), cut + 0.08, kTolerance);
  EXPECT_NEAR(GbpsAfter(10us, 0.76, 0), ((cut + 0.08) * 1.25) + 0.04, kTolerance);
}

}  // namespace
}  // namespace fauxnic
