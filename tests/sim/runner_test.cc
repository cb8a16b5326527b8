// How a scenario's flows run, and the figures that they give.

#include <numeric>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/random.h"
#include "sim/report/csv.h"
#include "sim/report/summary.h"
#include "tests/support/scenario_runs.h"

namespace fauxnic {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

class Runner : public ScenarioRuns {
 protected:
  Report RunMatrix(const std::string& connections) {
    Write("m.cm", "Nodes 4\n" + connections);
    return Run("[[workload]]\nkind = 'htsim'\nfile = 'm.cm'\n");
  }

  FlowReport Alone(const std::string& keys, const Settings& settings = {}) {
    return Run(FlowOf(0, 1, keys), settings).flows.at(0);
  }
};

Time StartOf(const FlowReport& flow) { return flow.start.value_or(kNever); }
Time EndOf(const FlowReport& flow) { return StartOf(flow) + flow.completion_time.value_or(0s); }

TEST_F(Runner, EveryOperationDeliversEveryMessage) {
  for (const std::string operation : {"send", "write", "read", "fetch-add", "compare-swap"}) {
    const bool atomic = operation.size() > 5;
    for (const uint64_t size : {0, 8, 4096, 10'000}) {
      if (atomic && size != 8) continue;
      const FlowReport flow = Alone("count=1000,depth=20,batch=7,op='" + operation + "',size='" +
                                    std::to_string(size) + "B'");
      EXPECT_EQ(flow.status, FlowStatus::kComplete) << operation;
      EXPECT_EQ(flow.record->succeeded, 1000);
      EXPECT_EQ(flow.record->delivered.total, 1000 * size);
      EXPECT_EQ(flow.peer->counters.requests_executed, 1000);
    }
  }
}

TEST_F(Runner, DepthBoundsWhatIsInFlight) {
  const Settings far = {"nic.profile=ideal", "network.link_delay=25us"};
  EXPECT_EQ(EndOf(Alone("size='8B',count=12,depth=1", far)) / 100us, 12);
  EXPECT_EQ(EndOf(Alone("size='8B',count=12,depth=4", far)) / 100us, 3);
}

TEST_F(Runner, APingPongGivesHalfOfEachRound) {
  for (const std::string operation : {"send", "write"}) {
    const FlowReport flow = Alone("size='8B',count=10,pattern='ping-pong',op='" + operation + "'",
                                  {"nic.profile=ideal", "network.link_delay=25us"});
    EXPECT_EQ(flow.one_way->count(), 10);
    EXPECT_EQ(flow.one_way->max() / 1us, 50);
    EXPECT_EQ(flow.peer->succeeded, 10);
  }
}

TEST_F(Runner, ASlowReceivingProgramCausesRnrRetries) {
  const FlowReport flow =
      Alone("op='send',size='8B',count=5000,depth=256,batch=64", {"nic.host.poll=500ns"});
  EXPECT_EQ(flow.status, FlowStatus::kComplete);
  EXPECT_GT(flow.record->counters.rnr_naks_received, 0);
}

TEST_F(Runner, RatesLeaveOutTheWarmupAndCountWholeFrames) {
  const Report report =
      Run("duration = '400us'\nwarmup = '200us'\nnic.mtu = 1024\n" + FlowOf(0, 1, "size='1GiB'") +
          FlowOf(0, 2, "size='512KiB',count=1") + FlowOf(4, 3, "size='1GiB',op='read',count=1"));
  for (const FlowReport& flow : {report.flows[0], report.flows[2]}) {
    EXPECT_NEAR(flow.GbpsOf(flow.record->wire), 100, 0.1);
    EXPECT_NEAR(GoodputOf(flow), 100.0 * 1024 / 1106, 0.1);
    EXPECT_FALSE(flow.completion_time);
  }
  EXPECT_EQ(report.outcome, Outcome::kComplete);
  EXPECT_EQ(report.flows[0].status, FlowStatus::kComplete);
  EXPECT_EQ(report.flows[2].status, FlowStatus::kUnfinished);
  EXPECT_EQ(GoodputOf(report.flows[1]), 0);
  EXPECT_FALSE(report.flows[1].LatencyAt(0.5));
}

TEST_F(Runner, TriggersStartFlowsAsOthersEnd) {
  const Report report = RunMatrix(
      "Connections 6\nTriggers 3\n"
      "0->1 start 5000000 size 100000 send_done_trigger 1 recv_done_trigger 2\n"
      "2->3 trigger 2 size 900000 send_done_trigger 1\n"
      "1->0 trigger 1 size 1000 send_done_trigger 3\n"
      "1->2 trigger 3 size 1000 send_done_trigger 3\n"
      "1->3 trigger 3 size 1000\n"
      "3->0 start 0 size 1\n"
      "trigger id 1 barrier count 2\ntrigger id 2 oneshot\ntrigger id 3 multishot\n");
  const std::vector<FlowReport>& flows = report.flows;
  EXPECT_EQ(report.outcome, Outcome::kComplete);
  EXPECT_EQ(StartOf(flows[0]), 5us);
  EXPECT_LT(StartOf(flows[1]), EndOf(flows[0]));
  EXPECT_GT(StartOf(flows[1]), EndOf(flows[0]) - 2us);
  for (const size_t next : {2, 3, 4})
    EXPECT_EQ(StartOf(flows[next]), EndOf(flows[next - 1]) + 40ns);
}

TEST_F(Runner, AFlowWhoseTriggerNeverFiresIsStuck) {
  const Report report = RunMatrix(
      "Connections 2\nTriggers 1\n0->1 start 0 size 1 send_done_trigger 1\n"
      "1->0 trigger 1 size 1\ntrigger id 1 barrier count 2\n");
  EXPECT_EQ(report.outcome, Outcome::kStuck);
  EXPECT_EQ(report.flows[0].status, FlowStatus::kComplete);
  EXPECT_THAT(ListTroubles(report), ElementsAre(HasSubstr("its trigger")));
}

TEST_F(Runner, AFlowThatRunsOutOfRetriesFails) {
  const Report report =
      Run("network.loss = 1\nretries = 2\n" + FlowOf(0, 1, "size='8B',count=3,depth=2"));
  EXPECT_EQ(report.outcome, Outcome::kStuck);
  EXPECT_EQ(report.flows[0].record->counters.timeouts, 3);
  EXPECT_THAT(ListTroubles(report), ElementsAre(HasSubstr("failed with RETRY_EXC_ERR")));
}

TEST_F(Runner, AFlowThatFailsLateHasItsErrorAndHonestRates) {
  for (int seed = 1; seed <= 8; ++seed) {
    const Settings lossy = {"retries=0", "ack_timeout=20us", "network.loss=0.002",
                            "seed=" + std::to_string(seed)};
    for (const char* keys : {"size='1MB',count=100", "size='64B',count=9999,pattern='ping-pong'"}) {
      const FlowReport flow = Alone(keys, lossy);
      EXPECT_EQ(flow.ErrorName(), "RETRY_EXC_ERR");
      EXPECT_GT(flow.GbpsOf(flow.record->wire), 0);
      EXPECT_LE(flow.GbpsOf(flow.record->wire), 100);
    }
  }
}

TEST_F(Runner, AnEndlessFlowThatNeverMovedIsNotComplete) {
  EXPECT_EQ(Alone("size='1MB'", {"duration=1ms", "network.loss=1"}).status,
            FlowStatus::kUnfinished);
}

TEST_F(Runner, NothingCountsAfterTheDuration) {
  const Report report = Run(FlowOf(0, 1, "size='64B',depth=64,batch=16"), {"duration=20us"});
  EXPECT_LE(report.statistics.last_completion(), 20us);
}

TEST_F(Runner, DeepQueuesAreFetchedOnlyAsTheyAreNeeded) {
  const auto rate_at = [&](const std::string& depth) {
    return SteadyGbps("size='64B',batch=128,copies=20,depth=" + depth, {"nic.pcie.lanes=8"});
  };
  EXPECT_GT(rate_at("8192"), 0.9 * rate_at("256"));
}

TEST_F(Runner, AllTheTimeThatLossesCostIsBlamedOnRecovery) {
  for (const std::string keys : {"size='4MB'", "size='4MB',op='read'"}) {
    for (const char* recovery : {"nic.recovery=go-back-n", "nic.recovery=selective-repeat"}) {
      Settings settings = {"nic.profile=ideal", "network.link_delay=5us", "ack_timeout=100us",
                           recovery};
      const double clean = InNanoseconds(EndOf(Alone(keys, settings)));
      settings.emplace_back("network.loss=0.005");
      const FlowReport lossy = Alone(keys, settings);
      const double took = InNanoseconds(EndOf(lossy));
      // When the last thing to arrive is a repair, its 11 us of flight count too.
      EXPECT_NEAR(ShareOf(Delay::kRecovery, lossy) * took, took - clean + 5500, 6000)
          << keys << recovery;
    }
  }
}

TEST_F(Runner, CollectivesTakeTheirTextbookTimes) {
  const auto mebibytes_long = [&](const std::string& keys) {
    const Report report = Run("nic.profile = 'ideal'\nnetwork.hosts = 4\n[[workload]]\n" + keys);
    EXPECT_THAT(report.flows, Each(Field(&FlowReport::status, FlowStatus::kComplete)));
    return InNanoseconds(report.statistics.last_completion()) / (256 * 4178 * 0.08);
  };
  EXPECT_NEAR(mebibytes_long("kind = 'permutation'\nsize = '1MiB'"), 1, 0.03);
  EXPECT_NEAR(mebibytes_long("kind = 'incast'\nsize = '1MiB'"), 3, 0.05);
  EXPECT_NEAR(mebibytes_long("kind = 'all-to-all'\nsize = '1MiB'"), 3, 0.05);
  EXPECT_NEAR(mebibytes_long("kind = 'all-to-all'\nsize = '1MiB'\nat_once = 1"), 3, 0.1);
  EXPECT_NEAR(mebibytes_long("kind = 'ring-all-reduce'\nsize = '4MiB'"), 6, 0.1);
}

TEST_F(Runner, TheBreakdownBlamesTheBottleneck) {
  const std::string large = "size='1MiB',page_size='2MiB'";
  EXPECT_GT(ShareOf(Delay::kWire, Alone(large)), 0.9);
  EXPECT_GT(ShareOf(Delay::kWire, Alone(large + ",op='read'")), 0.9);
  EXPECT_GT(ShareOf(Delay::kHost, Alone("size='8B'", {"nic.host.post=100us"})), 0.9);
  EXPECT_GT(ShareOf(Delay::kPcie, Alone(large, {"nic.pcie.outstanding_reads=1"})), 0.85);
  EXPECT_GT(ShareOf(Delay::kNic, Alone(large, {"nic.transmit.packet_cycles=5000"})), 0.85);
  EXPECT_GT(
      ShareOf(Delay::kCacheMisses, Alone("size='8B',inline='8B'", {"nic.pcie.read_latency=50us"})),
      0.9);
  EXPECT_GT(ShareOf(Delay::kPacer, Alone("size='1MiB',copies=20")), 0.85);
  EXPECT_GT(ShareOf(Delay::kQueues, Alone("size='64KiB',count=100,depth=50")), 0.9);
  EXPECT_GT(ShareOf(Delay::kRecovery, Alone("size='8B',count=50", {"network.loss=0.05"})), 0.9);
  for (const char* limit : {"network.pfc.pause_above=20kB", "network.pfc.enabled=false"}) {
    const Report incast =
        Run("network.hosts = 21\n[[workload]]\nkind = 'incast'\nsize = '256KiB'", {limit});
    EXPECT_GT(ShareOf(Delay::kQueues, incast.flows.back()), 0.85) << limit;
  }
}

// With one message a flow, its latency is known to the picosecond.
TEST_F(Runner, TheBreakdownAddsUpToTheLatencyInRandomScenarios) {
  RandomStream random(1, "scenarios");
  const auto one_of = [&](std::initializer_list<const char*> choices) {
    return std::string(choices.begin()[random.Below(choices.size())]);
  };
  for (int scenario = 0; scenario < 30; ++scenario) {
    std::string text;
    for (int flow = 0; flow < 8; ++flow) {
      text += FlowOf(random.Below(6), random.Below(6),
                     one_of({"op='send'", "op='write'", "op='read'"}) + ",size='" +
                         std::to_string(random.Below(1 << random.Below(19))) +
                         "B',priority=" + one_of({"0", "0", "5"}));
    }
    const Report report =
        Run(text, {"nic.profile=" + one_of({"ideal", "generic", "cx3-40g"}), "ack_timeout=1ms",
                   "network.topology=" + one_of({"star", "fat-tree"}),
                   "network.loss=" + one_of({"0", "0.005"}),
                   "nic.recovery=" + one_of({"go-back-n", "selective-repeat"}),
                   "network.pfc.pause_above=20kB"});
    for (const FlowReport& flow : report.flows) {
      const LatencyLedger::Totals& parts = flow.record->ledger.totals();
      ASSERT_EQ(flow.status, FlowStatus::kComplete) << text;
      EXPECT_THAT(parts, Each(::testing::Ge(0)));
      EXPECT_EQ(std::accumulate(parts.begin(), parts.end(), 0.0),
                flow.record->latency.max().count());
    }
  }
}

TEST(Csv, TextStaysText) {
  EXPECT_EQ(CsvText("bulk.1"), "bulk.1");
  EXPECT_EQ(CsvText("a,\"b\"\n"), "\"a,\"\"b\"\"\n\"");
  for (const char* formula : {"=1+1", "+1", "-1", "@SUM(A1)", " =1"}) {
    EXPECT_EQ(CsvText(formula), std::string("'") + formula);
  }
}

}  // namespace
}  // namespace fauxnic
