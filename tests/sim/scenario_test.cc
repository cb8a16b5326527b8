#include <gmock/gmock.h>

#include "tests/support/scenario_files.h"

namespace fauxnic {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

using ScenarioTest = ScenarioFiles;

const std::string bulk = "[[flow]]\nname = 'bulk'\nsrc = 0\ndst = 1\nsize = '64KiB'\n";
const std::string unnamed = "[[flow]]\nsrc = 1\ndst = 0\nsize = '8B'\n";
const std::string incast = "[[workload]]\nkind = 'incast'\nsenders = 2\nsize = '1KiB'\n";

std::string NamesOf(const Scenario& scenario) {
  std::string names;
  for (const FlowSpec& flow : scenario.flows) names += flow.name + " ";
  return names;
}

std::string SettingOf(const Scenario& scenario, const std::string& key) {
  for (const auto& [name, value] : scenario.settings) {
    if (name == key) return TextOf(value);
  }
  return "(none)";
}

TEST_F(ScenarioTest, AFlowDefaultsToOneWrite) {
  const Scenario scenario = Load(bulk);
  ASSERT_EQ(scenario.flows.size(), 1);
  const FlowSpec& flow = scenario.flows[0];
  EXPECT_EQ(flow.name, "bulk");
  EXPECT_EQ(flow.operation, Operation::kWrite);
  EXPECT_EQ(flow.count, 1);
  EXPECT_EQ(flow.depth, 1);
  EXPECT_EQ(flow.working_set, 64 << 10);
  EXPECT_FALSE(flow.thread);
  EXPECT_FALSE(scenario.duration);
}

TEST_F(ScenarioTest, WithoutACountAFlowRunsForTheDuration) {
  EXPECT_FALSE(Load(bulk, {"duration=1ms"}).flows[0].count);
  EXPECT_EQ(Load(bulk + "count = 3", {"duration=1ms"}).flows[0].count, 3);
}

TEST_F(ScenarioTest, EveryFlowKeyReachesItsField) {
  const FlowSpec flow = Load(R"([[flow]]
    src = 3
    dst = 2
    op = "send"
    size = "2GiB"
    count = 9
    depth = 8
    batch = 4
    inline = "128B"
    priority = 7
    working_set = "1TiB"
    page_size = "2MiB"
    register = true
    wait = "interrupt"
    start = "1.5us")")
                            .flows.at(0);
  EXPECT_EQ(flow.source, 3);
  EXPECT_EQ(flow.destination, 2);
  EXPECT_EQ(flow.operation, Operation::kSend);
  EXPECT_EQ(flow.size, 1ULL << 31);
  EXPECT_EQ(flow.count, 9);
  EXPECT_EQ(flow.depth, 8);
  EXPECT_EQ(flow.batch, 4);
  EXPECT_EQ(flow.max_inline, 128);
  EXPECT_EQ(flow.priority, 7);
  EXPECT_EQ(flow.working_set, 1ULL << 40);
  EXPECT_EQ(flow.page_size, 2 << 20);
  EXPECT_TRUE(flow.registers);
  EXPECT_EQ(flow.waiting, Waiting::kInterrupt);
  EXPECT_EQ(flow.start, 1500ns);
  EXPECT_EQ(Load(bulk + "pattern = 'ping-pong'").flows[0].pattern, Pattern::kPingPong);
  EXPECT_EQ(Load(bulk + "op = 'read'").flows[0].operation, Operation::kRead);
  EXPECT_EQ(RoutesOf(Load(bulk + "op = 'read'")), "0>1");
}

TEST_F(ScenarioTest, AnAtomicIsEightBytes) {
  const FlowSpec add = Load("[[flow]]\nsrc = 0\ndst = 0\nop = 'fetch-add'").flows.at(0);
  EXPECT_EQ(add.operation, Operation::kFetchAdd);
  EXPECT_EQ(add.size, 8);
  EXPECT_EQ(Load(unnamed + "op = 'compare-swap'").flows[0].operation, Operation::kCompareSwap);
  EXPECT_EQ(ErrorOf(bulk + "op = 'fetch-add'"), "s.toml:5: flow.bulk.size: an atomic is always 8B");
}

TEST_F(ScenarioTest, EveryTopLevelKeyReachesItsField) {
  const Scenario scenario = Load(
      "format = 1\nseed = 5\nduration = '2ms'\nwarmup = '1ms'\n"
      "sample_interval = '1us'\nretries = 0\n" +
      bulk);
  EXPECT_EQ(scenario.config.seed, 5);
  EXPECT_EQ(scenario.duration, Time(2ms));
  EXPECT_EQ(scenario.warmup, 1ms);
  EXPECT_EQ(scenario.sample_interval, 1us);
  EXPECT_EQ(scenario.retries, 0);
}

TEST_F(ScenarioTest, TheAckTimeoutRoundsUpToOneThatAQpCanHave) {
  EXPECT_EQ(Load(bulk).ack_timeout, Scenario().ack_timeout);
  EXPECT_EQ(Load(bulk, {"ack_timeout=1ns"}).ack_timeout, 8192ns);
  EXPECT_EQ(Load(bulk, {"ack_timeout=16.384us"}).ack_timeout, 16384ns);
  EXPECT_EQ(Load(bulk, {"ack_timeout=16.385us"}).ack_timeout, 32768ns);
  EXPECT_EQ(Load(bulk, {"ack_timeout=2h"}).ack_timeout, 4096ns * (1LL << 31));
  EXPECT_THAT(ErrorOf(bulk, {"ack_timeout=3h"}), HasSubstr("out of range"));
}

TEST_F(ScenarioTest, ANewerFormatIsRefusedBeforeItsUnknownKeys) {
  EXPECT_EQ(ErrorOf("novel = 1\nformat = 2\n" + bulk + "novel = 2"),
            "s.toml:2: format 2 needs a newer fauxnic; this one reads format 1");
  EXPECT_THAT(ErrorOf("format = 0\n" + bulk), StartsWith("s.toml:1: format: 0 is out of range"));
}

TEST_F(ScenarioTest, FlowsAndWorkloadsKeepTheirOrder) {
  EXPECT_EQ(NamesOf(Load(bulk + incast + unnamed)), "bulk incast.0 incast.1 flow1 ");
  EXPECT_EQ(NamesOf(Load(incast + incast)), "incast-0.0 incast-0.1 incast-1.0 incast-1.1 ");
}

TEST_F(ScenarioTest, CopiesShareThreadsInTurnButNotWithOtherEntries) {
  const std::string more = "copies = 3\nthreads = 2\n";
  const Scenario scenario = Load(bulk + more + unnamed + more);
  ASSERT_EQ(NamesOf(scenario), "bulk.0 bulk.1 bulk.2 flow1.0 flow1.1 flow1.2 ");
  for (size_t i = 0; i < 6; ++i) {
    for (size_t j = 0; j < i; ++j) {
      EXPECT_EQ(scenario.flows[i].thread == scenario.flows[j].thread, i % 3 == 2 && j == i - 2)
          << i << " " << j;
    }
  }
  EXPECT_EQ(NamesOf(Load(bulk + "copies = 1")), "bulk.0 ");
}

TEST_F(ScenarioTest, SetReachesEntriesByNameKindAndIndex) {
  const Scenario scenario =
      Load(bulk + unnamed + "name = 'a.b'\n" + incast,
           {"flow.bulk.size=1MiB", "flow.1.depth=4", "flow.a.b.batch=2",
            "workload.incast.senders=1", "workload.0.size=3B", "flow.0.name=renamed"});
  ASSERT_EQ(NamesOf(scenario), "renamed a.b incast.0 ");
  EXPECT_EQ(scenario.flows[0].size, 1 << 20);
  EXPECT_EQ(scenario.flows[1].depth, 4);
  EXPECT_EQ(scenario.flows[1].batch, 2);
  EXPECT_EQ(scenario.flows[2].size, 3);
}

TEST_F(ScenarioTest, ConfigYieldsToTheScenarioAndThatToSet) {
  const std::string config =
      Write("c.toml", "seed = 2\nretries = 2\nwarmup = '2us'\n[flow.bulk]\nsize = '1B'\ndepth = 2");
  const std::string path = Write("s.toml", "seed = 3\nretries = 3\n" + bulk);
  const Scenario scenario =
      LoadScenario(path, ReadTomlFile(config).value(), {{"seed", "4", "--seed"}}).value();
  EXPECT_EQ(scenario.warmup, 2us);
  EXPECT_EQ(scenario.retries, 3);
  EXPECT_EQ(scenario.config.seed, 4);
  EXPECT_EQ(scenario.flows[0].depth, 2);
  EXPECT_EQ(scenario.flows[0].size, 64 << 10);
  EXPECT_EQ(scenario.input_files, (Settings{path, config}));
}

TEST_F(ScenarioTest, ItsSettingsHoldTheDefaultsAndGiveItBack) {
  const Scenario scenario = Load("ack_timeout = '10us'\n" + bulk + incast, {"flow.bulk.depth=7"});
  EXPECT_EQ(SettingOf(scenario, "ack_timeout"), "16384ns");
  EXPECT_EQ(SettingOf(scenario, "flow.0.op"), "write");
  EXPECT_EQ(SettingOf(scenario, "flow.0.depth"), "7");
  EXPECT_EQ(SettingOf(scenario, "workload.0.kind"), "incast");
  Settings all;
  for (const auto& [key, value] : scenario.settings) all.push_back(key + "=" + TextOf(value));
  EXPECT_EQ(Describe(Load("[[flow]]\n[[workload]]", all)), Describe(scenario));
}

TEST_F(ScenarioTest, TheNetworkIsAsLargeAsItsFlowsNeedUnlessItIsGiven) {
  EXPECT_EQ(Load(bulk, {"flow.bulk.dst=11"}).config.network.hosts, 12);
  EXPECT_EQ(Load(bulk, {"network.hosts=5"}).config.topology.hosts, 5);
  EXPECT_EQ(Load(bulk, {"network.topology=pair", "flow.bulk.dst=0"}).config.topology.hosts, 2);
  EXPECT_EQ(ErrorOf(bulk, {"network.hosts=1"}),
            "s.toml:4: flow.bulk.dst: there is no host 1; the network has 1, numbered from 0");
  EXPECT_THAT(ErrorOf(bulk, {"network.topology=pair", "flow.bulk.src=2"}),
              StartsWith("--set: flow.bulk.src: there is no host 2"));
}

TEST_F(ScenarioTest, AFileAsPeopleSaveItEqualsACleanOne) {
  const Scenario clean = Load("[network]\nlink_rate = '25Gbps'\n" + bulk);
  for (const char* text :
       {"\xef\xbb\xbf[network]\r\nlink_rate = '25G'\r\n[[flow]]\r\nname = 'bulk'\r\nsrc = 0\r\n"
        "dst = 1\r\nsize = '64KiB'\r\n",
        "\n[[ flow ]] \n\tsize\t=\t'64 KiB' # big\n\ndst='1'\nsrc=0  \nname='bulk'\n[nic]\n"
        "[network]\nlink_rate = '25 Gb/s'",
        "network.link_rate = '25gbps'\nflow = [{name = 'bulk', src = 0, dst = 1, size = "
        "'65536B'}]"}) {
    const Scenario saved = Load(text);
    EXPECT_EQ(Describe(saved), Describe(clean)) << text;
    EXPECT_TRUE(saved.settings == clean.settings) << text;
    EXPECT_EQ(saved.config.network.link_rate, Rate::Gbps(25)) << text;
  }
}

TEST_F(ScenarioTest, AMisspellingGetsTheNearestSpelling) {
  EXPECT_EQ(ErrorOf(bulk + "dept = 2"),
            "s.toml:6: unknown key \"flow.bulk.dept\"; did you mean \"flow.bulk.depth\"?");
  EXPECT_EQ(ErrorOf(unnamed + bulk, {"flow.blk.size=1B"}),
            "--set: there is no flow \"blk\"; did you mean \"bulk\"?");
  EXPECT_EQ(ErrorOf("[[flows]]\nsrc = 0"),
            "s.toml:1: unknown table \"flows\"; did you mean \"flow\"?");
  EXPECT_EQ(ErrorOf(bulk + "[network.pcf]"),
            "s.toml:6: unknown table \"network.pcf\"; did you mean \"network.pfc\"?");
  EXPECT_THAT(ErrorOf("duraton = '1ms'\n" + bulk), HasSubstr("did you mean \"duration\"?"));
  EXPECT_THAT(ErrorOf("[[workload]]\nkind = 'poison'"), HasSubstr("did you mean \"poisson\"?"));
  EXPECT_THAT(ErrorOf(incast + "arrivals_until = '1s'"),
              HasSubstr("This entry takes: name, kind,"));
}

TEST_F(ScenarioTest, AMistakeOfShapeIsExplained) {
  for (const char* text : {"[flow]\nsrc = 0", "[flow]", "flow = 3"}) {
    EXPECT_THAT(ErrorOf(text), HasSubstr("each begins with [[flow]], in double brackets"));
  }
  EXPECT_THAT(ErrorOf("[flow.bulk]\nsrc = 0"), HasSubstr("each begins with [[flow]]"));
  EXPECT_THAT(ErrorOf("[[network]]\nhosts = 2\n" + bulk), HasSubstr("write [network]"));
  EXPECT_THAT(ErrorOf("[seed]\n" + bulk), HasSubstr("seed: takes a value, not a table"));
  EXPECT_THAT(ErrorOf(bulk + "[flow.extra]"), StartsWith("s.toml:6: unknown key"));
  EXPECT_THAT(ErrorOf(bulk + "duration = '1ms'"), HasSubstr("goes above the first table"));
  EXPECT_EQ(ErrorOf(bulk, {"flow.size=1B"}), "--set: \"flow.size\" must be flow.NAME.KEY");
  EXPECT_THAT(ErrorOf("\n[[workload]]"), StartsWith("s.toml:2: a workload needs a kind"));
  EXPECT_THAT(ErrorOf("\n[[flow]]"), StartsWith("s.toml:2: flow.flow0.src: is missing"));
  EXPECT_THAT(ErrorOf("[[flow]]\nsrc = 0"), HasSubstr("dst: is missing"));
  EXPECT_THAT(ErrorOf("[[flow]]\nsrc = 0\ndst = 0"), HasSubstr("size: is missing"));
  EXPECT_EQ(ErrorOf("seed = 1"), "s.toml: there are no flows; add a [[flow]] or a [[workload]]");
}

TEST_F(ScenarioTest, NamesAreUnique) {
  EXPECT_EQ(ErrorOf(bulk + bulk), "s.toml:7: the name \"bulk\" is already taken, at s.toml:2");
  EXPECT_THAT(ErrorOf(bulk + "copies = 2\n" + unnamed + "name = 'bulk.1'"),
              HasSubstr("already taken"));
  EXPECT_EQ(ErrorOf(bulk + "copies = 2\n" + unnamed + "name = 'bulk.2'"), "");
  EXPECT_THAT(ErrorOf(unnamed + "name = ''"), HasSubstr("can't be empty"));
  EXPECT_THAT(ErrorOf(unnamed + "name = '1'\n" + bulk, {"flow.1.depth=2"}),
              HasSubstr("could be the entry at s.toml:1 or the one at s.toml:6"));
}

TEST_F(ScenarioTest, AValueOutOfRangeNamesItsLineAndKey) {
  for (const std::string line : {"count = 0",
                                 "depth = 0",
                                 "batch = 0",
                                 "priority = 8",
                                 "working_set = '1025GiB'",
                                 "page_size = '8KiB'",
                                 "start = 5",
                                 "copies = 0",
                                 "copies = 1048577",
                                 "threads = 0",
                                 "op = 'put'",
                                 "wait = 'spin'",
                                 "pattern = 'burst'",
                                 "register = 1",
                                 "inline = '1kb'",
                                 "depth = 32769",
                                 "inline = '1025B'",
                                 "batch = 2",
                                 "signal_every = 2",
                                 "working_set = '1KiB'"}) {
    EXPECT_THAT(ErrorOf(bulk + line),
                StartsWith("s.toml:6: flow.bulk." + line.substr(0, line.find(' ')) + ": "));
  }
  EXPECT_THAT(ErrorOf(bulk, {"flow.bulk.size=2147483649B"}), HasSubstr("from 0B to 2GiB"));
  EXPECT_THAT(ErrorOf(bulk, {"flow.bulk.size=64K"}), HasSubstr("no known unit"));
  EXPECT_THAT(ErrorOf(bulk, {"flow.bulk.dst=8192"}), HasSubstr("from 0 to 8191"));
  EXPECT_THAT(ErrorOf(bulk, {"retries=8"}), HasSubstr("from 0 to 7"));
  EXPECT_EQ(ErrorOf(bulk + "depth = 32768\nbatch = 32768\ninline = '1KiB'"), "");
}

TEST_F(ScenarioTest, KeysThatDontGoTogetherAreRefused) {
  const std::string ping = bulk + "pattern = 'ping-pong'\n";
  EXPECT_THAT(ErrorOf(ping + "depth = 2"), HasSubstr("must be 1 in a ping-pong"));
  EXPECT_THAT(ErrorOf(ping + "op = 'read'"), HasSubstr("of sends or writes"));
  EXPECT_THAT(ErrorOf(ping, {"flow.0.size=0B"}), HasSubstr("can't be 0B"));
  EXPECT_EQ(ErrorOf(ping + "op = 'send'", {"flow.0.size=0B"}), "");
  EXPECT_THAT(ErrorOf(bulk + "op = 'read'\ninline = '8B'"), HasSubstr("only for sends and writes"));
  EXPECT_EQ(ErrorOf("duration = '1ms'\nwarmup = '1ms'\n" + bulk),
            "s.toml:2: the warmup of 1ms must be shorter than the duration of 1ms");
  EXPECT_EQ(ErrorOf(bulk + "start = '1ms'", {"duration=1ms"}),
            "s.toml:6: flow.bulk.start: 1ms is not within the duration of 1ms");
}

TEST_F(ScenarioTest, FlowsThatStartTogetherMustFitInTheNic) {
  const std::string two = "nic.max_qp = 4\n" + bulk + "copies = 2\n" + unnamed;
  EXPECT_EQ(ErrorOf(two + "copies = 2"), "");
  EXPECT_EQ(ErrorOf(two + "copies = 3\nstart = '1us'"), "");
  EXPECT_EQ(ErrorOf(two + "copies = 3"),
            "s.toml:8: flow.flow1: the flows that start at 0ps need more QPs on host 1 than "
            "nic.max_qp, which is 4");
  // A flow from a host to itself has both its QPs there.
  EXPECT_THAT(ErrorOf(two + "copies = 2", {"flow.1.dst=1"}), HasSubstr("on host 1"));
}

TEST_F(ScenarioTest, TheLimitOnFlowsIsForAllEntriesTogether) {
  EXPECT_EQ(
      ErrorOf(bulk + "copies = 1048576\n" + unnamed),
      "s.toml:7: flow.flow1: brings the scenario to 1048577 flows, above the limit of 1048576");
}

TEST_F(ScenarioTest, OtherCommandsSayThatItsKeysAreOnlyForSim) {
  for (const std::string& text : {bulk, incast, std::string("duration = '1s'")}) {
    const std::string error(MakeConfig(ParseToml(text, "c.toml").value()).status().message());
    EXPECT_THAT(error, StartsWith("c.toml:1: "));
    EXPECT_THAT(error, HasSubstr("only for `fauxnic sim`"));
  }
}

}  // namespace
}  // namespace fauxnic
