#include <gmock/gmock.h>

#include "tests/support/scenario_files.h"

namespace fauxnic {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

const std::string htsim = "[[workload]]\nkind = 'htsim'\nfile = 'f'\n";
const std::string hpcc = "[[workload]]\nkind = 'hpcc'\nfile = 'f'\n";
const std::string header = "Nodes 4\nConnections 1\n";

const std::string with_triggers = R"(Nodes 8
Connections 4
Triggers 3
0->1 id 1 start 0 size 10 send_done_trigger 70 recv_done_trigger 5
1->2 id 2 trigger 70 size 20 send_done_trigger 9
2->3 id 3 trigger 5 size 30 recv_done_trigger 9 addon
3->0 id 4 trigger 9 size 40
trigger id 5 multishot
trigger id 9 barrier count 2
trigger id 70 oneshot
)";

class ImportTest : public ScenarioFiles {
 protected:
  Scenario Import(const std::string& scenario, const std::string& file,
                  const Settings& settings = {}) {
    Write("f", file);
    return Load(scenario, settings);
  }

  std::string Refusal(const std::string& scenario, const std::string& file,
                      const Settings& settings = {}) {
    Write("f", file);
    return ErrorOf(scenario, settings);
  }
};

std::string PrioritiesOf(const Scenario& scenario) {
  std::string digits;
  for (const FlowSpec& flow : scenario.flows) digits += std::to_string(flow.priority);
  return digits;
}

TEST_F(ImportTest, HtsimStartsAreInPicosecondsAndItsNodesSizeTheNetwork) {
  const Scenario scenario =
      Import(htsim + "start = '1us'", header + "2->1 start 1500000 size 9000");
  EXPECT_EQ(RoutesOf(scenario), "2>1");
  EXPECT_EQ(scenario.flows[0].start, 2500ns);
  EXPECT_EQ(scenario.flows[0].size, 9000);
  EXPECT_EQ(scenario.flows[0].working_set, 9000);
  EXPECT_EQ(scenario.flows[0].count, 1);
  EXPECT_EQ(scenario.config.topology.hosts, 4);
  EXPECT_THAT(scenario.input_files.back(), ::testing::EndsWith("/f"));
}

TEST_F(ImportTest, HtsimTriggersCarryOverAndStayApartBetweenWorkloads) {
  const Scenario scenario = Import(htsim + htsim, with_triggers);
  ASSERT_EQ(scenario.flows.size(), 8);
  ASSERT_EQ(scenario.triggers.size(), 6);
  EXPECT_TRUE(scenario.config.warnings.empty());
  for (const TriggerId copy : {0U, 1U}) {
    const FlowSpec* flows = &scenario.flows[4 * copy];
    const TriggerId oneshot = 3 * copy;
    const TriggerId multishot = oneshot + 1;
    const TriggerId barrier = oneshot + 2;
    EXPECT_FALSE(flows[0].waits_for);
    EXPECT_EQ(flows[0].on_sent, oneshot);
    EXPECT_EQ(flows[1].waits_for, oneshot);
    EXPECT_EQ(flows[0].on_received, multishot);
    EXPECT_EQ(flows[2].waits_for, multishot);
    EXPECT_EQ(flows[1].on_sent, barrier);
    EXPECT_EQ(flows[2].on_received, barrier);
    EXPECT_EQ(flows[3].waits_for, barrier);
    EXPECT_EQ(scenario.triggers[oneshot].kind, Trigger::Kind::kBarrier);
    EXPECT_EQ(scenario.triggers[oneshot].count, 1);
    EXPECT_EQ(scenario.triggers[multishot].kind, Trigger::Kind::kMultishot);
    EXPECT_EQ(scenario.triggers[barrier].kind, Trigger::Kind::kBarrier);
    EXPECT_EQ(scenario.triggers[barrier].count, 2);
  }
}

TEST_F(ImportTest, ATriggerThatCannotFireGetsAWarning) {
  const Scenario scenario =
      Import(htsim, header + "Triggers 1\n0->1 trigger 1 size 1\ntrigger id 1 oneshot");
  ASSERT_EQ(scenario.config.warnings.size(), 1);
  EXPECT_THAT(scenario.config.warnings[0], HasSubstr("f:5: some flows will never start"));
}

TEST_F(ImportTest, TheLowestHtsimPrioGoesFirst) {
  const std::string three =
      "Nodes 2\nConnections 3\n0->1 start 0 size 1 prio 50\n0->1 start 0 size 1\n0->1 start 0 size "
      "1 prio 2\n";
  EXPECT_EQ(PrioritiesOf(Import(htsim, three)), "102");
  EXPECT_EQ(PrioritiesOf(Import(htsim + "priority = 4", three)), "444");
  std::string many = "Nodes 2\nConnections 16\n";
  for (int i = 0; i < 16; ++i) many += "0->1 start 0 size 1 prio " + std::to_string(i) + "\n";
  const Scenario crowded = Import(htsim, many);
  EXPECT_EQ(PrioritiesOf(crowded), "7766554433221100");
  EXPECT_EQ(crowded.config.warnings.size(), 1);
}

TEST_F(ImportTest, AnHtsimFlowOfSizeZeroNeverEnds) {
  const std::string file = header + "0->1 start 0.000000 size 0";
  const FlowSpec flow = Import(htsim, file, {"duration=1ms"}).flows.at(0);
  EXPECT_FALSE(flow.count);
  EXPECT_EQ(flow.size, 1 << 20);
  EXPECT_EQ(flow.depth, 16);
  EXPECT_EQ(Refusal(htsim, file),
            "f:3: a flow of size 0 never ends, so the scenario needs a duration");
}

TEST_F(ImportTest, AFlowAboveTwoGibibytesBecomesSeveralMessages) {
  const Scenario scenario =
      Import(hpcc, "3\n0 1 0 1 2147483648 0\n0 1 0 1 4294967301 0\n0 1 0 1 1099511627776 0");
  ASSERT_EQ(scenario.flows.size(), 3);
  for (const FlowSpec& flow : scenario.flows) EXPECT_EQ(flow.size, 1ULL << 31);
  EXPECT_EQ(scenario.flows[0].count, 1);
  EXPECT_EQ(scenario.flows[1].count, 3);
  EXPECT_EQ(scenario.flows[1].last_size, 5);
  EXPECT_EQ(scenario.flows[1].depth, 2);
  EXPECT_EQ(scenario.flows[2].count, 512);
  EXPECT_FALSE(scenario.flows[2].last_size);
  EXPECT_THAT(Refusal(hpcc, "1\n0 1 0 1 1099511627777 0"), HasSubstr("above the limit"));
}

TEST_F(ImportTest, FilesAsPeopleSaveThemEqualCleanOnes) {
  const std::string matrix = Describe(Import(htsim, header + "2->1 id 1 start 1000 size 5\n"));
  for (const char* text :
       {"\xef\xbb\xbfNodes 4\r\nConnections 1\r\n2->1 id 1 start 1000 size 5\r\n",
        "# one\n\nConnections\t1 \nFailures 0\nNodes  4\r  2->1\tsize 5  start 1e3 # late\n\n"}) {
    EXPECT_EQ(Describe(Import(htsim, text)), matrix) << text;
  }
  const std::string flows = Describe(Import(hpcc, "1\n2 1 3 100 5 0.001\n"));
  for (const char* text : {"\xef\xbb\xbf"
                           "1\r\n2 1 3 100 5 0.001\r\n",
                           "\n1 \n\n 2\t1\t3  100 5 1e-3"}) {
    EXPECT_EQ(Describe(Import(hpcc, text)), flows) << text;
  }
}

TEST_F(ImportTest, AnHtsimErrorNamesItsLineAndCause) {
  const std::string triggered = header + "Triggers 1\n0->1 trigger 1 size 1\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "f:1: the file must begin with"},
      {"0->1 start 0 size 1", "f:1: the file must begin with"},
      {"Nodes 8193", "f:1: Nodes: 8193 is above the limit of 8192"},
      {"Nodes 4 4", "f:1: Nodes takes one number"},
      {"Nodes 4\nConnections 1048577", "f:2: Connections: 1048577 is above the limit"},
      {header, "f:2: the header counts 1 connections, but there are 0"},
      {header + "Nodes 4", "f:3: Nodes is given twice"},
      {header + "0->1 start 0 size 1\n0->1 start 0 size 1", "f:4: there are more connections"},
      {header + "0 -> 1 start 0 size 1", "f:3: \"0\" is not one of"},
      {header + "0->b start 0 size 1", "f:3: a connection begins with two nodes"},
      {header + "0->4 start 0 size 1", "f:3: there is no node 4"},
      {header + "0->1 start 0", "f:3: size is missing"},
      {header + "0->1 start 0 size", "f:3: size is missing"},
      {header + "0->1 start 0 size -1", "f:3: size: \"-1\" is not a whole number"},
      {header + "0->1 start 0 size 1 size 2", "f:3: size is given twice"},
      {header + "0->1 start 0.5 size 1", "f:3: start is in whole picoseconds"},
      {header + "0->1 begin 0 size 1", "f:3: \"begin\" is not one of"},
      {header + "0->1 size 1", "f:3: a connection needs either a start or a trigger"},
      {header + "0->1 start 0 trigger 1 size 1", "f:3: a connection needs either"},
      {header + "0->1 trigger 0 size 1", "f:3: a trigger's id can't be 0"},
      {header + "Failures 1", "f:3: link failures can't be imported"},
      {header + "failure switch_type AGG switch_id 0 link_id 0", "f:3: link failures"},
      {header + "Triggers 2\n0->1 start 0 size 1", "f:3: the header counts 2 triggers"},
      {triggered, "f:4: trigger 1 is never defined"},
      {triggered + "trigger id 1", "f:5: a trigger is"},
      {triggered + "trigger oneshot", "f:5: a trigger is"},
      {triggered + "trigger id 1 barrier", "f:5: a trigger is"},
      {triggered + "trigger id 1 oneshot multishot", "f:5: a trigger is"},
      {triggered + "trigger id 1 oneshot\ntrigger id 1 oneshot", "f:6: trigger 1 is already"}};
  for (const auto& [file, error] : cases) EXPECT_THAT(Refusal(htsim, file), StartsWith(error));
  EXPECT_THAT(Refusal(htsim, header + "0->3 start 0 size 1", {"network.hosts=3"}),
              StartsWith("f:3: there is no host 3"));
}

TEST_F(ImportTest, HpccFlowsKeepTheirPriorityAndStart) {
  const Scenario scenario =
      Import(hpcc, "2\n4 1 3 100 2000 2.000000001\n1 0 7 100 0 0\nsrc dst pg");
  EXPECT_EQ(RoutesOf(scenario), "4>1 1>0");
  EXPECT_EQ(PrioritiesOf(scenario), "37");
  EXPECT_EQ(scenario.flows[0].size, 2000);
  EXPECT_EQ(scenario.flows[0].start, 2s + 1ns);
  EXPECT_EQ(scenario.flows[1].count, 1);
  EXPECT_EQ(scenario.config.topology.hosts, 5);
  EXPECT_TRUE(scenario.config.warnings.empty());
}

TEST_F(ImportTest, HpccFlowsBeyondTheCountAreLeftOutWithAWarning) {
  const Scenario scenario = Import(hpcc, "1\n0 1 3 100 1 0\n1 0 3 100 1 0");
  EXPECT_EQ(RoutesOf(scenario), "0>1");
  ASSERT_EQ(scenario.config.warnings.size(), 1);
  EXPECT_THAT(scenario.config.warnings[0], HasSubstr("f:3: the flows from here on are left out"));
}

TEST_F(ImportTest, HpccNodesAreThoseOfTheTopologysFile) {
  Write("net.txt", "3 1 2\n0\n0 1 100Gbps 1us 0\n0 2 100Gbps 1us 0\n");
  const std::string text = "network = {topology = 'hpcc', file = 'net.txt'}\n" + hpcc;
  EXPECT_EQ(RoutesOf(Import(text, "1\n2 1 3 100 1 0")), "1>0");
  EXPECT_EQ(Refusal(text, "1\n0 1 3 100 1 0"), "f:2: node 0 is not a host in the topology's file");
}

TEST_F(ImportTest, AnHpccErrorNamesItsLineAndCause) {
  EXPECT_THAT(ErrorOf(hpcc), StartsWith("s.toml:3: workload.hpcc.file: cannot read f"));
  EXPECT_THAT(ErrorOf("[[workload]]\nkind = 'hpcc'"), HasSubstr("file: is missing"));
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"0 1 3 100 1 0", "f:1: the first line must be the number of flows"},
      {"1048577", "f:1: the number of flows: 1048577 is above the limit"},
      {"2\n0 1 3 100 1 0", "f:2: there are 1 flows, not 2"},
      {"1\n0 1 3 100 1", "f:2: a flow is six numbers"},
      {"1\n0 1 8 100 1 0", "f:2: priority: 8 is above the limit of 7"},
      {"1\n0 1 3 2000000 1 0", "f:2: dport: "},
      {"1\n0 1 3 100 1 2,5", "f:2: start_seconds: "},
      {"1\n0 9000 3 100 1 0", "f:2: there is no host 9000"},
      {"0", "s.toml:1: workload.hpcc: gives no flows"}};
  for (const auto& [file, error] : cases) EXPECT_THAT(Refusal(hpcc, file), StartsWith(error));
  EXPECT_EQ(Refusal(hpcc, "1\n0 1 3 100 1 2", {"duration=10ms"}),
            "f:2: this flow starts at 2s, which is not within the duration of 10ms");
}

}  // namespace
}  // namespace fauxnic
