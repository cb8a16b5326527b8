// Each resource of the NIC, made the bottleneck in turn.

#include <gtest/gtest.h>

#include "tests/support/scenario_runs.h"

namespace fauxnic {
namespace {

constexpr const char* kLarge = "size='1MiB',depth=4,page_size='2MiB'";
constexpr const char* kSmall = "size='64B',depth=512,batch=32";
constexpr double kWireGbps = 100.0 * 4096 / (4096 + 82);
constexpr double kGen3LaneGbps = 8.0 * 128 / 130 * 0.97;

constexpr double Mops(double gbps) { return gbps * 1000 / 8 / 64; }

class NicTiming : public ScenarioRuns {
 protected:
  // The first message misses in every cache, which would hide the stage under test.
  Time Warm(const std::string& keys, Settings settings = {}) {
    settings.insert(settings.end(),
                    {"nic.context_cache.entries=0", "nic.translation_cache.entries=0"});
    return Run(FlowOf(0, 1, keys), settings).flows.at(0).completion_time.value_or(kNever);
  }
};

TEST_F(NicTiming, AnIdealWriteTakesOnlyTheWiresTime) {
  const auto crossing = [](uint32_t bytes) {
    return 2 * (Rate::Gbps(100).TimeFor(bytes) + 25ns) + 200ns;
  };
  EXPECT_EQ(Warm("size='8B'", {"nic.profile=ideal"}), crossing(106) + crossing(86));
}

TEST_F(NicTiming, EachLatencyCountsAsOftenAsASmallWriteMeetsIt) {
  const Time base = Warm("size='8B'");
  const auto more_with = [&](const std::string& setting) {
    return Warm("size='8B'", {setting}) - base;
  };
  EXPECT_EQ(more_with("nic.host.doorbell=200ns"), 100ns);
  EXPECT_EQ(more_with("nic.host.post=130ns"), 100ns);
  EXPECT_EQ(more_with("nic.pcie.read_latency=500ns"), 2 * 100ns);   // The entry, and the payload.
  EXPECT_EQ(more_with("nic.pcie.write_latency=250ns"), 2 * 100ns);  // The doorbell, and the CQE.
  EXPECT_EQ(more_with("nic.transmit.latency_cycles=200"), 2 * 100ns);  // The request, and its ACK.
  EXPECT_EQ(more_with("nic.receive.latency_cycles=350"), 2 * 100ns);
  EXPECT_EQ(more_with("nic.completions.latency_cycles=120"), 100ns);
  EXPECT_EQ(more_with("nic.clock=500MHz"), (4 + 4 + 2 * (4 + 100 + 4 + 250) + 20) * 1ns);
}

TEST_F(NicTiming, APushedEntrySavesTwoReadsAndAnyInlineOneSavesOne) {
  const auto reads_of = [&](const std::string& keys) {
    return (Warm(keys, {"nic.pcie.read_latency=1400ns"}) - Warm(keys)) / 1us;
  };
  EXPECT_EQ(reads_of("size='200B'"), 2);
  EXPECT_EQ(reads_of("size='200B',inline='512B'"), 0);
  EXPECT_EQ(reads_of("size='300B',inline='512B'"), 1);
  EXPECT_EQ(reads_of("size='8B',inline='512B',count=2,depth=2,batch=2"), 1);
}

TEST_F(NicTiming, TheHostPaysForEachCallRequestAndCompletion) {
  EXPECT_NEAR(Mops(SteadyGbps("size='64B',depth=128")), 1000.0 / (100 + 30 + 40), 0.03);
  EXPECT_NEAR(Mops(SteadyGbps(kSmall)), 32 * 1000.0 / (100 + 32 * 30 + 40), 0.2);
}

TEST_F(NicTiming, CopiesContendForTheirThreads) {
  const double alone = SteadyGbps("size='64B',depth=64");
  EXPECT_NEAR(SteadyGbps("size='64B',depth=64,copies=4,threads=2") / alone, 2, 0.02);
  EXPECT_NEAR(SteadyGbps("size='64B',depth=64,copies=4") / alone, 4, 0.04);
}

TEST_F(NicTiming, EitherPipelineCanBoundTheMessageRate) {
  EXPECT_NEAR(Mops(SteadyGbps(kSmall, {"nic.transmit.request_cycles=96"})), 10, 0.1);
  EXPECT_NEAR(Mops(SteadyGbps(kSmall, {"nic.receive.packet_cycles=100"})), 10, 0.1);
  EXPECT_NEAR(Mops(SteadyGbps("op='read',size='64B',depth=16", {"nic.transmit.read_cycles=496"})),
              2, 0.02);
}

TEST_F(NicTiming, PcieCarriesWhatItsLanesAndFramingAllow) {
  EXPECT_NEAR(SteadyGbps(kLarge), kWireGbps, 0.3);
  EXPECT_NEAR(SteadyGbps(kLarge, {"nic.pcie.generation=3", "nic.pcie.lanes=8"}),
              8 * kGen3LaneGbps * 256 / 280, 0.3);
  EXPECT_NEAR(SteadyGbps(kLarge, {"nic.pcie.generation=3", "nic.pcie.lanes=4",
                                  "nic.pcie.max_payload=128B"}),
              4 * kGen3LaneGbps * 128 / 152, 0.3);
  EXPECT_NEAR(SteadyGbps(kLarge, {"nic.pcie.generation=2", "nic.pcie.lanes=8"}),
              32 * 0.97 * 256 / 280, 0.3);
}

TEST_F(NicTiming, OutstandingReadsAndTheirSizeBoundTheFetchRate) {
  const Settings slow = {"nic.pcie.outstanding_reads=4", "nic.pcie.read_latency=2us"};
  EXPECT_NEAR(SteadyGbps(kLarge, slow), 4 * 512 * 8 / 2018.0, 0.2);
  EXPECT_NEAR(SteadyGbps(kLarge, {slow[0], slow[1], "nic.pcie.max_read_request=2KiB"}),
              4 * 2048 * 8 / 2073.0, 0.4);
}

TEST_F(NicTiming, ASlowReceiverPausesOrWithoutPfcDrops) {
  const std::string flow = FlowOf(0, 1, "size='4MiB'");
  const Report paused = Run(flow, {"nic.receive.packet_cycles=1000"});
  EXPECT_GT(paused.statistics.totals().pfc_pauses, 0);
  EXPECT_EQ(paused.statistics.totals().drops, 0);
  EXPECT_NEAR(GoodputOf(paused.flows[0]), 4096 * 8 / 1000.0, 0.3);

  const Report lossy =
      Run(flow, {"nic.receive.packet_cycles=1000", "network.pfc.enabled=false", "ack_timeout=1ms"});
  EXPECT_EQ(lossy.statistics.totals().pfc_pauses, 0);
  EXPECT_GT(DropsFor(DropReason::kReceiveBufferFull, lossy), 0);
  EXPECT_EQ(lossy.flows[0].status, FlowStatus::kComplete);
}

TEST_F(NicTiming, TheRateFallsOnceTheContextsOutgrowTheirCache) {
  const auto rate_with = [&](int entries) {
    return SteadyGbps("size='64B',depth=32,batch=32,copies=64",
                      {"nic.context_cache.entries=" + std::to_string(entries)});
  };
  EXPECT_NEAR(rate_with(64), rate_with(0), 0.1);
  EXPECT_LT(rate_with(8), rate_with(64) / 2);
}

TEST_F(NicTiming, ATurnOfSeveralPacketsSharesOneContextMiss) {
  const std::string keys = "size='64B',depth=32,batch=32,copies=64";
  EXPECT_GT(SteadyGbps(keys, {"nic.context_cache.entries=8", "nic.transmit.turn=6KiB"}),
            2 * SteadyGbps(keys, {"nic.context_cache.entries=8"}));
}

TEST_F(NicTiming, TranslationMissesCostReadsAndLargerPagesAvoidThem) {
  const auto reads_with = [&](const std::string& memory) {
    const std::string keys = "size='8B',count=101," + memory;
    const Time slow =
        Latency(keys, {"nic.translation_cache.entries=4", "nic.pcie.read_latency=10400ns"});
    return (slow - Latency(keys, {"nic.translation_cache.entries=4"}) + 5us) / 10us;
  };
  EXPECT_EQ(reads_with("working_set='128KiB'"), 2);
  EXPECT_EQ(reads_with("working_set='64MiB'"), 4);  // One more at each end.
  EXPECT_EQ(reads_with("working_set='64MiB',page_size='2MiB'"), 2);
  EXPECT_EQ(reads_with("working_set='32GiB',page_size='2MiB'"), 4);
  EXPECT_EQ(reads_with("working_set='32GiB',page_size='1GiB'"), 2);
}

TEST_F(NicTiming, AMissAndItsReadWaitOutOneBacklogNotTwo) {
  const std::string keys = "size='200kB'";
  const Time uncached = Latency(keys, {"nic.profile=cx5-100g", "nic.translation_cache.entries=0"});
  EXPECT_LT(Latency(keys, {"nic.profile=cx5-100g"}) - uncached, 2us);
}

TEST_F(NicTiming, ANewRegionMissesEvenIfItsKeyHasComeRound) {
  std::string flows;
  for (int i = 0; i < 300; ++i) {
    flows += FlowOf(0, 1, "size='8B',start='" + std::to_string(i * 10) + "us'");
  }
  EXPECT_EQ(Run(flows).statistics.totals().translation_misses, 2 * 300);
}

TEST_F(NicTiming, RegistrationCostsTimeForEachPage) {
  const Time base = Warm("size='8B',working_set='4MiB'");
  EXPECT_EQ(Warm("size='8B',working_set='4MiB',register=true") - base, 10us + 1024 * 300ns);
  EXPECT_EQ(Warm("size='8B',working_set='4MiB',register=true,page_size='2MiB'") - base,
            10us + 2 * 300ns);
}

TEST_F(NicTiming, AnInterruptCostsAWakeupAndWaitsForItsModeration) {
  const std::string twice = "size='8B',count=2,wait='interrupt'";
  const Time polling = Warm("size='8B',count=2");
  EXPECT_EQ(Warm(twice) - polling, 4us);
  EXPECT_EQ(Warm(twice, {"nic.completions.moderation_period=30us"}) - polling, 34us);

  // Four completions come close together, and needn't wait for the period.
  const std::string bursts = "size='8B',count=8,depth=4,wait='interrupt'";
  EXPECT_GT(Warm(bursts,
                 {"nic.completions.moderation_period=30us", "nic.completions.moderation_count=5"}),
            30us);
  EXPECT_LT(Warm(bursts,
                 {"nic.completions.moderation_period=30us", "nic.completions.moderation_count=4"}),
            15us);
}

TEST_F(NicTiming, AQueuePairsAtomicsTakeTurnsAtMemory) {
  EXPECT_NEAR(SteadyGbps("op='fetch-add',depth=16") * 1000 / 64, 1000.0 / 403, 0.05);
}

}  // namespace
}  // namespace fauxnic
