// Topologies and switches, under whole flows.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sim/report/summary.h"
#include "tests/support/scenario_runs.h"

namespace fauxnic {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr const char* kIdeal = "nic.profile = 'ideal'\n";
constexpr const char* kIncast =
    "nic.profile = 'ideal'\nnetwork.hosts = 5\n[[workload]]\nkind = 'incast'\nsize = '1MiB'\n";

class Switches : public ScenarioRuns {
 protected:
  int64_t LinksBetween(HostId from, HostId to, Settings settings) {
    settings.insert(settings.end(), {"network.link_delay=1ms", "network.switch_delay=0ns"});
    return Run(kIdeal + FlowOf(from, to, "size='1B'"), settings).statistics.last_completion() / 2ms;
  }

  // Hosts 0 to N - 1 on a ring of N switches, as the start of a scenario.
  std::string Ring(int size) {
    std::string text = std::to_string(2 * size) + " " + std::to_string(size) + " " +
                       std::to_string(2 * size) + "\n";
    for (int i = 0; i < size; ++i) text += std::to_string(size + i) + " ";
    for (int i = 0; i < size; ++i) {
      for (const int other : {i, size + ((i + 1) % size)}) {
        text += "\n" + std::to_string(size + i) + " " + std::to_string(other) + " 100Gbps 1us 0";
      }
    }
    return FromFile(text);
  }

  std::string FromFile(const std::string& topology) {
    Write("net.txt", topology);
    return std::string(kIdeal) + "network.topology = 'hpcc'\nnetwork.file = 'net.txt'\n";
  }

  std::string ErrorIn(const std::string& topology) {
    return ErrorOf(FromFile(topology) + FlowOf(0, 1, "size='1B'"));
  }
};

TEST_F(Switches, EachTopologyHasItsDistances) {
  EXPECT_EQ(LinksBetween(0, 1, {"network.topology=pair"}), 1);
  EXPECT_EQ(LinksBetween(1, 1, {"network.topology=pair"}), 1);
  EXPECT_EQ(LinksBetween(0, 9, {}), 2);
  EXPECT_EQ(LinksBetween(0, 15, {"network.topology=leaf-spine", "network.hosts=20"}), 2);
  EXPECT_EQ(LinksBetween(0, 16, {"network.topology=leaf-spine", "network.hosts=20"}), 4);
  for (const char* hosts : {"network.hosts=128", "network.hosts=61"}) {
    EXPECT_EQ(LinksBetween(0, 3, {"network.topology=fat-tree", hosts}), 2);
    EXPECT_EQ(LinksBetween(0, 4, {"network.topology=fat-tree", hosts}), 4);
    EXPECT_EQ(LinksBetween(0, 60, {"network.topology=fat-tree", hosts}), 6);
  }
}

TEST_F(Switches, UplinksCanBeFewerOrSlower) {
  const Settings tree = {"network.topology=leaf-spine", "network.hosts_per_leaf=1",
                         "network.uplink_rate=25G"};
  EXPECT_NEAR(SteadyGbps("size='1MiB',depth=4", tree), 24.5, 0.2);
}

TEST_F(Switches, EcmpKeepsAFlowInOrderAndSprayingUsesEveryPath) {
  Settings tree = {
      "network.topology=leaf-spine", "network.hosts_per_leaf=1", "network.spines=8",
      "network.uplink_rate=25G",     "nic.profile=ideal",        "nic.recovery=selective-repeat"};
  EXPECT_NEAR(SteadyGbps("size='1MiB',depth=4", tree), 24.5, 0.2);
  EXPECT_GT(SteadyGbps("size='64KiB',depth=2,copies=32", tree), 90);
  tree.emplace_back("network.routing=spray");
  EXPECT_NEAR(SteadyGbps("size='1MiB',depth=4", tree), 98, 1.5);
  tree.emplace_back("nic.recovery=go-back-n");
  EXPECT_LT(SteadyGbps("size='1MiB',depth=4", tree), 50);
}

TEST_F(Switches, SelectiveRepeatResendsLittleMoreThanWasLost) {
  const std::string flow =
      "ack_timeout = '100us'\nnetwork.link_delay = '2us'\nnetwork.loss = 0.005\n" +
      FlowOf(0, 1, "size='8MiB'");
  const Report back = Run(flow);
  const Report selective = Run(flow, {"nic.recovery=selective-repeat"});
  EXPECT_NEAR(DropsFor(DropReason::kLostOnLink, selective), 30, 20);
  EXPECT_LT(selective.statistics.totals().retransmits,
            2 * DropsFor(DropReason::kLostOnLink, selective));
  EXPECT_GT(back.statistics.totals().retransmits, 10 * selective.statistics.totals().retransmits);
  EXPECT_EQ(back.flows[0].record->delivered.total, 8 << 20);
  EXPECT_EQ(selective.flows[0].record->delivered.total, 8 << 20);
}

TEST_F(Switches, EightPrioritiesGoStrictlyInOrder) {
  for (const bool one_sender : {false, true}) {
    std::string text = kIdeal;
    for (HostId priority = 0; priority < 8; ++priority) {
      text += FlowOf(one_sender ? 1 : 1 + priority, 0,
                     "size='256KiB',priority=" + std::to_string(priority));
    }
    const Report report = Run(text);
    for (size_t priority = 0; priority < 8; ++priority) {
      const Time turn = (8 - static_cast<int>(priority)) * 64 * Rate::Gbps(100).TimeFor(4178);
      EXPECT_NEAR(InNanoseconds(report.flows[priority].completion_time.value_or(kNever)),
                  InNanoseconds(turn), 2500);
    }
  }
}

TEST_F(Switches, PausingOnePriorityLeavesAnotherAlone) {
  const auto victim_at = [&](const std::string& priority) {
    return GoodputOf(
        Run(std::string(kIdeal) +
            "duration = '500us'\nwarmup = '100us'\nnetwork.pfc.pause_above = '50kB'\n" +
            FlowOf(1, 4, "size='1MiB',depth=2,priority=" + priority) +
            FlowOf(1, 0, "size='1MiB',depth=2,priority=3") +
            FlowOf(2, 0, "size='1MiB',depth=2,priority=3") +
            FlowOf(3, 0, "size='1MiB',depth=2,priority=3"))
            .flows[0]);
  };
  EXPECT_NEAR(victim_at("3"), 33, 5);
  EXPECT_NEAR(victim_at("1"), 65, 3);
}

TEST_F(Switches, PfcLosesNothingWithTheHeadroomThatItWorksOut) {
  for (const char* delay : {"network.link_delay=0ns", "network.link_delay=5us"}) {
    for (const char* limit :
         {"network.pfc.pause_above=1B", "network.buffer=16KiB", "network.buffer=1MiB"}) {
      const Report report = Run(kIncast, {delay, limit});
      EXPECT_GT(report.statistics.totals().pfc_pauses, 0);
      EXPECT_EQ(report.statistics.totals().drops, 0) << delay << ' ' << limit;
      EXPECT_EQ(report.outcome, Outcome::kComplete);
    }
  }
}

TEST_F(Switches, TooLittleHeadroomDrawsAWarningAndDrops) {
  const Settings settings = {"network.link_delay=5us", "network.pfc.pause_above=60KiB",
                             "network.pfc.headroom=20kB"};
  EXPECT_THAT(Load(kIncast, settings).config.warnings,
              ElementsAre(HasSubstr("network.pfc.headroom")));
  EXPECT_GT(DropsFor(DropReason::kHeadroomFull, Run(kIncast, settings)), 0);
  EXPECT_THAT(Load(kIncast, {settings[0], "network.pfc.headroom=200kB"}).config.warnings,
              IsEmpty());
  EXPECT_THAT(Load(kIncast, {"nic.profile=generic", "nic.pcie.lanes=4", "network.link_delay=50us"})
                  .config.warnings,
              ElementsAre(HasSubstr("nic.receive.buffer")));
}

TEST_F(Switches, WithoutPfcTheSharedBufferOverflows) {
  EXPECT_EQ(
      Run(kIncast, {"network.pfc.enabled=false", "network.buffer=8MiB"}).statistics.totals().drops,
      0);
  const Report report = Run(kIncast, {"network.pfc.enabled=false", "network.buffer=4MiB"});
  EXPECT_GT(DropsFor(DropReason::kSwitchBufferFull, report), 0);
  EXPECT_EQ(report.statistics.totals().pfc_pauses, 0);
  EXPECT_THAT(report.flows, Each(Field(&FlowReport::status, FlowStatus::kComplete)));
}

TEST_F(Switches, CongestedPortsShareOneBuffer) {
  const std::string two = kIdeal + FlowOf(1, 0, "size='1MiB'") + FlowOf(2, 0, "size='1MiB'");
  const Settings lossy = {"network.pfc.enabled=false", "network.buffer=2500KiB"};
  EXPECT_EQ(Run(two, lossy).statistics.totals().drops, 0);
  EXPECT_GT(Run(two + FlowOf(4, 3, "size='1MiB'") + FlowOf(5, 3, "size='1MiB'"), lossy)
                .statistics.totals()
                .drops,
            0);
}

// The incast's queue grows steadily to 3.2 MB as its 1,024 packets arrive.
TEST_F(Switches, EcnMarksRiseWithTheQueue) {
  const auto marks = [&](const Settings& settings) {
    Settings all = {"network.pfc.enabled=false"};
    all.insert(all.end(), settings.begin(), settings.end());
    return static_cast<double>(Run(kIncast, all).statistics.totals().ecn_marks);
  };
  EXPECT_EQ(marks({"network.ecn.enabled=false"}), 0);
  EXPECT_EQ(marks({"network.ecn.min=4MB", "network.ecn.max=5MB"}), 0);
  EXPECT_NEAR(marks({"network.ecn.min=1600kB", "network.ecn.max=1600kB"}), 512, 8);
  EXPECT_NEAR(
      marks({"network.ecn.min=0B", "network.ecn.max=3200kB", "network.ecn.probability=0.5"}), 256,
      45);
}

TEST_F(Switches, ADeadlockStopsTheRunAndNamesItsPorts) {
  std::string text = Ring(5) + "network.pfc.pause_above = '20kB'\n";
  for (HostId host = 0; host < 5; ++host) text += FlowOf(host, (host + 2) % 5, "size='1GiB'");
  const Report report = Run(text);
  EXPECT_EQ(report.outcome, Outcome::kStuck);
  EXPECT_THAT(report.flows, Each(Field(&FlowReport::status, FlowStatus::kStuck)));
  EXPECT_THAT(report.stuck_ports,
              AllOf(SizeIs(5), Contains(Field(&StuckPort::name, "switch9>switch5"))));
  EXPECT_THAT(ListTroubles(report),
              AllOf(Contains(HasSubstr("flow0, from host 0 to 2, is stuck")),
                    Contains(HasSubstr("PFC deadlock: port switch5>switch6"))));

  // Other traffic keeps this one going until its end.
  const Report busy = Run(text + FlowOf(0, 0, "size='4KiB',priority=5"), {"duration=2ms"});
  EXPECT_EQ(busy.outcome, Outcome::kStuck);
  EXPECT_THAT(busy.stuck_ports, SizeIs(5));
  EXPECT_EQ(busy.flows[4].status, FlowStatus::kStuck);
  EXPECT_EQ(busy.flows[5].status, FlowStatus::kComplete);
}

TEST_F(Switches, APauseIsNoDeadlock) {
  const Report report = Run(kIncast, {"duration=200us", "network.topology=leaf-spine",
                                      "network.hosts_per_leaf=2", "network.pfc.pause_above=20kB"});
  EXPECT_GT(report.statistics.totals().pfc_pauses, 0);
  EXPECT_EQ(report.outcome, Outcome::kComplete);
}

TEST_F(Switches, AnHpccFileGivesEachLinksRateDelayAndLoss) {
  const std::string flow = FlowOf(0, 1, "size='1MiB'");
  const Report clean =
      Run(FromFile("3 1 2\n0\n0 1 100Gbps 0.001ms 0\n0 2 25Gbps 0.002ms 0\n") + flow);
  EXPECT_NEAR(InNanoseconds(clean.statistics.last_completion()), (256 * 4178 * 8 / 25.0) + 6800,
              100);
  for (const char* saved :
       {"\xef\xbb\xbf"
        "3 1 2\r\n0\r\n0 1 100Gbps 0.001ms 0\r\n0 2 25Gbps 0.002ms 0\r\n",
        "\n3\t1\t2 \n\n0\n0 1 100 Gb/s 1 us 0.0\n0 2 25g 2us 0\n\nFirst line: totals"}) {
    EXPECT_EQ(Run(FromFile(saved) + flow).statistics.digest(), clean.statistics.digest());
  }
  const Report lossy = Run(FromFile("3 1 2\n0\n0 1 100G 1us 0.05\n0 2 25G 2us 0\n") + flow);
  EXPECT_GT(DropsFor(DropReason::kLostOnLink, lossy), 0);
}

TEST_F(Switches, ABadHpccFileIsRefusedWithItsLine) {
  EXPECT_THAT(ErrorIn(""), HasSubstr("net.txt:1: the first line"));
  EXPECT_THAT(ErrorIn("9000 1 2"), HasSubstr("above the limit of 8193"));
  EXPECT_THAT(ErrorIn("3 1 2\n0 1"), HasSubstr("net.txt:2: expected the ids of 1 switches"));
  EXPECT_THAT(ErrorIn("3 1 2\n0\n0 3 1G 1us 0"), HasSubstr("net.txt:3: a node's id"));
  EXPECT_THAT(ErrorIn("3 1 2\n0\n0 1 1GB 1us 0"),
              AllOf(HasSubstr("net.txt:3"), HasSubstr("bytes or bits")));
  EXPECT_THAT(ErrorIn("3 1 2\n0\n0 1 1G 1us"), HasSubstr("net.txt:3: the error rate is missing"));
  EXPECT_THAT(ErrorIn("3 1 2\n0\n0 1 1G 1us 0"), HasSubstr("there are 1 links, not 2"));
  EXPECT_THAT(ErrorIn("3 1 2\n0\n0 1 1G 1us 0\n1 0 1G 1us 0"),
              HasSubstr("net.txt:4: node 1 is a host"));
  EXPECT_THAT(ErrorIn("3 1 1\n0\n0 1 1G 1us 0"), HasSubstr("no path leads from node 1 to node 2"));
  EXPECT_THAT(ErrorOf(Ring(24) + FlowOf(0, 1, "size='1B'")), HasSubstr("13 switches apart"));
  EXPECT_EQ(Run(Ring(23) + FlowOf(0, 11, "size='1B'")).outcome, Outcome::kComplete);
}

TEST_F(Switches, ASettingWithNoEffectDrawsAWarning) {
  for (const char* setting : {"network.spines=2", "network.uplink_rate=1G", "nic.pcie.lanes=4",
                              "nic.reorder_tolerance=3"}) {
    EXPECT_THAT(Load(kIncast, {setting}).config.warnings, ElementsAre(HasSubstr("has no effect")));
  }
  EXPECT_THAT(ErrorOf(kIncast, {"nic.host.page_size=2MiB"}), HasSubstr("only for live programs"));
}

TEST_F(Switches, SettingsThatDoNotGoTogetherAreRefused) {
  EXPECT_THAT(ErrorOf(kIncast, {"network.topology=pair"}),
              HasSubstr("s.toml:2: network.hosts: is 5"));
  EXPECT_THAT(ErrorOf(kIncast, {"network.topology=hpcc"}), HasSubstr("needs network.file"));
  EXPECT_THAT(ErrorOf(kIncast, {"network.file=net.txt"}), HasSubstr("only if"));
  EXPECT_THAT(ErrorOf(kIncast, {"network.pfc.resume_below=1kB"}), HasSubstr("pause_above"));
  EXPECT_THAT(ErrorOf(kIncast, {"network.ecn.min=2MB"}), HasSubstr("above max"));
  EXPECT_THAT(
      ErrorOf(kIncast, {"network.topology=leaf-spine", "network.hosts=8192", "network.spines=100"}),
      HasSubstr("pass the limit"));
}

}  // namespace
}  // namespace fauxnic
