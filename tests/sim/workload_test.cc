#include <cmath>
#include <set>

#include <gmock/gmock.h>

#include "sim/scenario/size_distribution.h"
#include "tests/support/scenario_files.h"

namespace fauxnic {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

using WorkloadTest = ScenarioFiles;

std::string Sized(const std::string& kind) {
  return "[[workload]]\nkind = '" + kind + "'\nsize = '1000B'\n";
}

const std::string poisson =
    "network.hosts = 8\n[[workload]]\nkind = 'poisson'\nsizes = 'sizes.txt'\nload = 0.5\n"
    "arrivals_until = '1ms'\n";

std::string SizesError(std::string_view text) {
  return std::string(SizeDistribution::Parse(text, "d.txt").status().message());
}

TEST_F(WorkloadTest, AnIncastConvergesOnItsTarget) {
  const std::string incast = Sized("incast");
  EXPECT_EQ(RoutesOf(Load(incast, {"network.hosts=4"})), "1>0 2>0 3>0");
  EXPECT_EQ(RoutesOf(Load(incast + "dst = 1\nsenders = 3")), "0>1 2>1 3>1");
  EXPECT_EQ(RoutesOf(Load(incast + "hosts = '8-15'\nsenders = 2")), "8>0 9>0");
  EXPECT_EQ(RoutesOf(Load(incast + "senders = 2\nop = 'read'")), "0>1 0>2");
  EXPECT_THAT(ErrorOf(incast + "senders = 4", {"network.hosts=4"}),
              HasSubstr("4 is more than the 3 hosts"));
  EXPECT_THAT(ErrorOf(incast + "dst = 4", {"network.hosts=4"}), HasSubstr("there is no host 4"));
  EXPECT_THAT(ErrorOf(incast + "hosts = '0'"), HasSubstr("nobody sends"));
}

TEST_F(WorkloadTest, ItsFlowsTakeTheKeysOfAFlow) {
  const Scenario scenario = Load(
      Sized("incast") +
          "senders = 2\nop = 'send'\npriority = 5\npage_size = '1GiB'\nstart = '2us'\ndepth = 3",
      {"duration=1ms"});
  const FlowSpec& flow = scenario.flows.at(1);
  EXPECT_EQ(flow.operation, Operation::kSend);
  EXPECT_EQ(flow.priority, 5);
  EXPECT_EQ(flow.page_size, 1 << 30);
  EXPECT_EQ(flow.start, 2us);
  EXPECT_EQ(flow.depth, 3);
  EXPECT_FALSE(flow.count);
}

TEST_F(WorkloadTest, HostsAreAListOfRanges) {
  const std::string incast = Sized("incast");
  EXPECT_EQ(RoutesOf(Load(incast + "hosts = ' 7, 2 - 3'")), "7>0 2>0 3>0");
  EXPECT_EQ(RoutesOf(Load(incast + "hosts = [7, 2]")), "7>0 2>0");
  for (const char* hosts : {"''", "'3-1'", "'1-'", "'-1'", "'1..3'", "'1 2'", "[]"}) {
    EXPECT_THAT(ErrorOf(incast + "hosts = " + hosts), HasSubstr("such as \"0-63\"")) << hosts;
  }
  EXPECT_THAT(ErrorOf(incast + "hosts = '1-4,4'"), HasSubstr("host 4 is listed twice"));
  EXPECT_THAT(ErrorOf(incast + "hosts = '0-8192'"), HasSubstr("limit of 8191"));
  EXPECT_THAT(ErrorOf(incast + "hosts = '0-4'", {"network.hosts=4"}),
              StartsWith("s.toml:4: workload.incast.hosts: there is no host 4"));
  for (const char* kind : {"incast", "permutation", "all-to-all", "ring-all-reduce"}) {
    EXPECT_THAT(ErrorOf(Sized(kind)), HasSubstr("at least 2 hosts; set network.hosts"));
  }
}

TEST_F(WorkloadTest, APermutationLeavesNobodyInPlaceAndFollowsTheSeed) {
  const std::string text = Sized("permutation") + "hosts = '4-7'\n";
  std::set<std::string> seen;
  for (int seed = 0; seed < 60; ++seed) {
    const Scenario scenario = Load(text, {"seed=" + std::to_string(seed)});
    std::set<HostId> targets;
    for (const FlowSpec& flow : scenario.flows) {
      EXPECT_NE(flow.source, flow.destination);
      targets.insert(flow.destination);
    }
    EXPECT_EQ(targets, (std::set<HostId>{4, 5, 6, 7}));
    seen.insert(RoutesOf(scenario));
  }
  EXPECT_EQ(seen.size(), 9);  // All that four hosts have.
}

TEST_F(WorkloadTest, AnAllToAllJoinsEveryPair) {
  const Scenario scenario = Load(Sized("all-to-all") + "hosts = '0-2'\nat_once = 2");
  EXPECT_EQ(RoutesOf(scenario), "0>1 0>2 1>2 1>0 2>0 2>1");
  EXPECT_TRUE(scenario.triggers.empty());
}

TEST_F(WorkloadTest, InAnAllToAllEachFlowThatEndsStartsItsHostsNext) {
  const Scenario scenario =
      Load(Sized("all-to-all") + "hosts = '0-4'\nat_once = 2", {"duration=1s"});
  ASSERT_EQ(scenario.flows.size(), 20);
  ASSERT_EQ(scenario.triggers.size(), 5);
  for (size_t i = 0; i < 20; ++i) {
    const FlowSpec& flow = scenario.flows[i];
    EXPECT_EQ(flow.count, 1);
    EXPECT_EQ(flow.on_sent, flow.source);
    EXPECT_EQ(flow.waits_for, i % 4 < 2 ? std::nullopt : flow.on_sent);
    EXPECT_EQ(scenario.triggers[flow.source].kind, Trigger::Kind::kMultishot);
  }
}

TEST_F(WorkloadTest, EachStepOfARingWaitsForTheNeighboursLast) {
  const Scenario scenario = Load(Sized("ring-all-reduce") + "hosts = '5,1,3'");
  EXPECT_EQ(RoutesOf(scenario), "5>1 1>3 3>5 5>1 1>3 3>5 5>1 1>3 3>5 5>1 1>3 3>5");
  ASSERT_EQ(scenario.triggers.size(), 9);
  std::set<std::optional<TriggerId>> triggers;
  for (size_t i = 0; i < 12; ++i) {
    const FlowSpec& flow = scenario.flows.at(i);
    EXPECT_EQ(flow.size, 334);
    EXPECT_EQ(flow.on_received.has_value(), i < 9);
    EXPECT_EQ(flow.waits_for.has_value(), i >= 3);
    if (i < 3) continue;
    EXPECT_EQ(flow.waits_for, scenario.flows[((i / 3 - 1) * 3) + ((i + 2) % 3)].on_received);
    triggers.insert(flow.waits_for);
  }
  EXPECT_EQ(triggers.size(), 9);
  EXPECT_THAT(ErrorOf(Sized("ring-all-reduce") + "op = 'read'"), HasSubstr("by send or write"));
  EXPECT_THAT(ErrorOf("[[workload]]\nkind = 'ring-all-reduce'"), HasSubstr("size: is missing"));
}

TEST_F(WorkloadTest, TooManyFlowsAreRefusedBeforeAnyIsMade) {
  EXPECT_EQ(ErrorOf(Sized("all-to-all"), {"network.hosts=8192"}),
            "s.toml:1: workload.all-to-all: brings the scenario to 67100672 flows, above the limit "
            "of 1048576");
  EXPECT_THAT(ErrorOf(Sized("ring-all-reduce"), {"network.hosts=725"}), HasSubstr("1049800 flows"));
  Write("sizes.txt", "1 100");
  EXPECT_THAT(ErrorOf(poisson, {"workload.0.arrivals_until=24h", "network.link_rate=10T",
                                "network.hosts=8192"}),
              HasSubstr("above the limit of 1048576"));
}

TEST_F(WorkloadTest, PoissonOffersItsLoadInFlowsOfTheMeanSize) {
  Write("sizes.txt", "0 0\n1000 50\n3000 100\n");
  const Scenario scenario = Load(poisson);
  std::vector<double> sent(8);
  std::vector<double> received(8);
  double bytes = 0;
  Time last{};
  for (const FlowSpec& flow : scenario.flows) {
    ASSERT_NE(flow.source, flow.destination);
    ASSERT_GE(flow.start, std::exchange(last, flow.start));
    sent[flow.source] += flow.size;
    received[flow.destination] += flow.size;
    bytes += flow.size;
  }
  EXPECT_LT(last, 1ms);
  // There are 40,000 flows, so each bound is about four standard deviations.
  EXPECT_NEAR(bytes / scenario.flows.size(), 1250, 20);
  constexpr double kBytesAtLineRate = 12.5e6;
  EXPECT_NEAR(bytes / 8 / kBytesAtLineRate, 0.5, 0.0125);
  for (size_t host = 0; host < 8; ++host) {
    EXPECT_NEAR(sent[host] / kBytesAtLineRate, 0.5, 0.035);
    EXPECT_NEAR(received[host] / kBytesAtLineRate, 0.5, 0.035);
  }
}

TEST_F(WorkloadTest, PoissonGapsAreExponential) {
  Write("sizes.txt", "625 100");  // A host's mean gap is then 100 ns.
  std::vector<Time> gaps;
  std::vector<Time> last(8);
  for (const FlowSpec& flow : Load(poisson).flows) {
    gaps.push_back(flow.start - std::exchange(last[flow.source], flow.start));
  }
  for (const Time gap : {10ns, 50ns, 100ns, 250ns, 500ns}) {
    const double longer = std::ranges::count_if(gaps, [&](Time other) { return other > gap; });
    EXPECT_NEAR(longer / gaps.size(), std::exp(-InNanoseconds(gap) / 100), 0.007);
  }
}

TEST_F(WorkloadTest, PoissonFollowsEachHostsOwnLinkRate) {
  Write("sizes.txt", "1250 100");
  Write("net.txt", "3 1 2\n2\n0 2 100Gbps 1us 0\n1 2 25Gbps 1us 0\n");
  const Scenario scenario =
      Load("network = {topology = 'hpcc', file = 'net.txt'}" + poisson.substr(poisson.find('\n')));
  std::vector<double> flows(2);
  for (const FlowSpec& flow : scenario.flows) ++flows[flow.source];
  EXPECT_NEAR(flows[0], 5000, 280);
  EXPECT_NEAR(flows[1], 1250, 140);
  EXPECT_EQ(scenario.input_files.size(), 3);
}

TEST_F(WorkloadTest, PoissonArrivesFromItsStartUntilItsEndOrTheScenarios) {
  const std::string text =
      "network.hosts = 2\n[[workload]]\nkind = 'poisson'\nsizes = 'heavy-tailed'\nload = 1\n";
  const Scenario shorter = Load(text + "start = '1ms'\narrivals_until = '2ms'");
  EXPECT_GE(shorter.flows.front().start, 1ms);
  EXPECT_LT(shorter.flows.back().start, 2ms);
  EXPECT_EQ(Describe(Load(text + "start = '1ms'", {"duration=2ms"})), Describe(shorter));
  EXPECT_EQ(Describe(Load(text + "start = '1ms'\narrivals_until = '1s'", {"duration=2ms"})),
            Describe(shorter));
  EXPECT_THAT(Describe(Load(text + "start = '1ms'", {"duration=3ms"})),
              StartsWith(Describe(shorter)));
  EXPECT_THAT(ErrorOf(text), HasSubstr("arrivals_until: is missing"));
  EXPECT_THAT(ErrorOf(text + "start = '1ms'\narrivals_until = '1ms'"),
              HasSubstr("after the start"));
}

// Results are promised for a seed, whatever the build or the machine.
TEST_F(WorkloadTest, ASeedAlwaysGivesTheSameFlows) {
  EXPECT_EQ(RoutesOf(Load(Sized("permutation") + "hosts = '0-5'")), "0>5 1>4 2>0 3>1 4>2 5>3");
  const Settings built_in = {"workload.0.sizes=heavy-tailed"};
  const std::string flows = Describe(Load(poisson, built_in));
  EXPECT_THAT(flows, ::testing::EndsWith("poisson.359 6>5 19171 1 1 0 999246806 - - -\n"));
  EXPECT_NE(Describe(Load("seed = 2\n" + poisson, built_in)), flows);
  EXPECT_THAT(Describe(Load(poisson + Sized("permutation"), built_in)), StartsWith(flows));
}

TEST_F(WorkloadTest, PoissonRefusesWhatItCannotUse) {
  EXPECT_THAT(ErrorOf(poisson),
              StartsWith("s.toml:4: workload.poisson.sizes: cannot read sizes.txt"));
  Write("sizes.txt", "1000 100");
  EXPECT_THAT(ErrorOf(poisson, {"workload.0.load=30"}), HasSubstr("from 0 to 1"));
  EXPECT_THAT(ErrorOf(poisson, {"workload.0.load=0"}), HasSubstr("gives no flows"));
  EXPECT_THAT(ErrorOf(poisson + "op = 'fetch-add'"), HasSubstr("an atomic is always 8B"));
  EXPECT_THAT(ErrorOf("[[workload]]\nkind = 'poisson'"), HasSubstr("sizes: is missing"));
  EXPECT_THAT(ErrorOf("[[workload]]\nkind = 'poisson'\nsizes = 'x'"),
              HasSubstr("load: is missing"));
}

TEST(SizeDistribution, IsLinearBetweenItsPointsHoweverItIsSaved) {
  for (const char* text : {"100 20\n200 60\n500 60\n1000 100\n",
                           "# sizes\r\n\r\n 100\t20 \r\n2e2  60.0\r500 60\n1e+03 100"}) {
    const SizeDistribution sizes = SizeDistribution::Parse(text, "d.txt").value();
    EXPECT_EQ(sizes.Quantile(0), 100);
    EXPECT_EQ(sizes.Quantile(0.19), 100);
    EXPECT_EQ(sizes.Quantile(0.4), 150);
    EXPECT_EQ(sizes.Quantile(0.8), 750);
    EXPECT_EQ(sizes.Quantile(1 - 0x1p-53), 1000);
    EXPECT_DOUBLE_EQ(sizes.mean(), 380);
  }
  EXPECT_EQ(SizeDistribution::Parse("0 0\n10 100", "d.txt").value().Quantile(0), 1);
}

TEST(SizeDistribution, TheBuiltInOneIsAsDocumented) {
  const SizeDistribution sizes = SizeDistribution::HeavyTailed();
  EXPECT_EQ(sizes.Quantile(0.5), 4096);
  EXPECT_NEAR(sizes.mean(), 141'578, 1);
}

TEST(SizeDistribution, AnErrorNamesItsLine) {
  EXPECT_THAT(SizesError(""), StartsWith("d.txt:1: there are no sizes"));
  EXPECT_THAT(SizesError("0 0\n5,100"), StartsWith("d.txt:2: a line is two numbers"));
  EXPECT_THAT(SizesError("0 0\n1kB 100"), StartsWith("d.txt:2: the size: "));
  EXPECT_THAT(SizesError("0 0\n2e12 100"), HasSubstr("above the limit"));
  EXPECT_THAT(SizesError("0 0\n5 101"), HasSubstr("above the limit of 100"));
  EXPECT_THAT(SizesError("9 0\n5 100"), StartsWith("d.txt:2: the sizes must not fall"));
  EXPECT_THAT(SizesError("1 60\n5 40"), StartsWith("d.txt:2: the percentages are cumulative"));
  EXPECT_EQ(SizesError("0 0\n5 90\n\n"), "d.txt:2: the last percentage must be 100, not 90");
  EXPECT_THAT(SizesError("0 0\n5 1"), HasSubstr("if these are fractions"));
  EXPECT_THAT(SizesError("0 100"), HasSubstr("less than a byte"));
}

}  // namespace
}  // namespace fauxnic
