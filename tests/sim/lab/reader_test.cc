#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <gmock/gmock.h>

#include "sim/lab/result_reader.h"
#include "tests/support/scenario_files.h"

namespace fauxnic {
namespace {

using ::testing::DoubleEq;
using ::testing::HasSubstr;
using ::testing::Optional;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

class ResultReaderTest : public ScenarioFiles {
 protected:
  // `more` is members, each with a comma after it.
  static std::string Result(const std::vector<std::string>& flows, const std::string& more = "") {
    return absl::StrCat(R"({"format": 1, "seed": 7, "outcome": "complete", "totals": {}, )", more,
                        R"("flows": [{)", absl::StrJoin(flows, "}, {"), "}]}");
  }

  Figures Read(const std::string& text) const { return ReadResult(Write("r.json", text)).value(); }

  std::string Refusal(const std::string& text) const {
    return std::string(ReadResult(Write("r.json", text)).status().message());
  }
};

TEST_F(ResultReaderTest, GoodputIsAllPayloadOverTheTimeAfterTheWarmup) {
  const Figures figures = Read(
      Result({R"("start_ns": 0, "fct_ns": 500, "goodput_gbps": 0)",
              R"("start_ns": 0, "fct_ns": 2000, "goodput_gbps": 80)",
              R"("start_ns": 3000, "fct_ns": null, "goodput_gbps": 40)", R"("start_ns": null)"},
             R"("config": {"warmup": "1us", "duration": "5us"}, )"));
  EXPECT_THAT(figures.headline.goodput_gbps, Optional(((80 * 1000) + (40 * 2000)) / 4000));
  EXPECT_THAT(figures.headline.flows, Optional(4));
}

TEST_F(ResultReaderTest, SlowdownIsRankedWithinEachDoublingOfSize) {
  std::vector<std::string> flows = {R"("bytes": 1025, "slowdown": 500)", R"("slowdown": null)"};
  for (int i = 200; i > 0; --i) {
    flows.push_back(absl::StrFormat(R"("bytes": %d, "slowdown": %d)", i % 2 == 0 ? 514 : 1024, i));
  }
  const Figures figures = Read(Result(flows));
  ASSERT_EQ(figures.by_size.size(), 2);
  const SizeClass& small = figures.by_size.begin()->second;
  EXPECT_EQ(small.flows, 200);
  EXPECT_EQ(small.mean_bytes, 769);
  EXPECT_EQ(small.slowdown_p50, 100);
  EXPECT_EQ(small.slowdown_p99, 198);
  EXPECT_THAT(figures.headline.slowdown_p50, Optional(101));
}

TEST_F(ResultReaderTest, TheBreakdownWeighsFlowsByTheirMessages) {
  const Figures figures =
      Read(Result({R"("messages": 3, "latency_breakdown_ns": {"host": 10})",
                   R"("messages": 1, "latency_breakdown_ns": {"host": 50})",
                   R"("messages": 9, "latency_breakdown_ns": {"host": null})"}));
  EXPECT_THAT(figures.mean_delay_ns.front(), Optional(DoubleEq(20)));
}

TEST_F(ResultReaderTest, OfLikeLimitsOnlyTheExtremeErrorsStay) {
  const Figures figures = Read(Result({R"("pacing": {"limit_gbps": 10, "rate_error": 0})",
                                       R"("pacing": {"limit_gbps": 10.1, "rate_error": -0.2})",
                                       R"("pacing": {"limit_gbps": 9.9, "rate_error": 0.1})",
                                       R"("pacing": {"limit_gbps": null, "rate_error": null})"}));
  ASSERT_EQ(figures.by_limit.size(), 1);
  EXPECT_EQ(figures.by_limit.begin()->second.slowest.limit_gbps, 10.1);
  EXPECT_EQ(figures.by_limit.begin()->second.fastest.rate_error, 0.1);
}

TEST_F(ResultReaderTest, ThePacersFiguresCanBeAveraged) {
  const std::string pacing =
      R"("pacing": {"decisions": 4, "cycles": 10, "worst_rate_error": -0.5}, )";
  const Headline headline = Read(Result({""}, pacing)).headline;
  EXPECT_THAT(headline.cycles_per_decision, Optional(2.5));
  EXPECT_THAT(headline.worst_rate_error, Optional(0.5));
}

TEST_F(ResultReaderTest, WhatAnOlderResultLacksIsEmptyRatherThanZero) {
  const Headline headline = Read(Result({R"("status": "complete")"})).headline;
  EXPECT_THAT(headline.flows_finished, Optional(1));
  for (const Figure& figure : {headline.slowdown_p99, headline.latency_p50_ns, headline.fairness,
                               headline.longest_queue_bytes, headline.pfc_pause_ns, headline.cnps,
                               headline.cycles_per_decision}) {
    EXPECT_EQ(figure, std::nullopt);
  }
}

TEST_F(ResultReaderTest, SettingsAreKeyedAsForSet) {
  const Figures figures = Read(Result({""}, R"("version": "0.1.0", "config": {"seed": 7,
      "network": {"pfc": {"alpha": 0.125}}, "flow": [{"name": "bulk", "size": "1MiB"}]}, )"));
  EXPECT_THAT(figures.settings,
              UnorderedElementsAre(Pair("version", "0.1.0"), Pair("network.pfc.alpha", "0.125"),
                                   Pair("flow.bulk.size", "1MiB")));
}

TEST_F(ResultReaderTest, AResultThatEndsAnywhereEarlyIsCutShort) {
  const std::string whole = Result({R"("name": "a", "fct_ns": 1.5e3, "slowdown": null)"});
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(Refusal(whole.substr(0, size)), HasSubstr("r.json: is cut short")) << size;
  }
}

TEST_F(ResultReaderTest, ARefusalNamesItsCause) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "is empty"},
           {"\xff\xfe{", "is UTF-16"},
           {"name,src,dst\n", "is not a result of fauxnic: it is not JSON at byte 2"},
           {"[{}]", "it is a list"},
           {"42", "it has no \"format\""},
           {R"({"format": 1})", "it has no \"outcome\""},
           {R"({"format": "1"})", "its \"format\" is unknown"},
           {R"({"format": 2, "flows": [3]})", "has format 2, and this release reads only format 1"},
           {R"({"format": 1, "flows": [3]})", "\"flows\" is not a list of objects"},
           {Result({R"("fct_ns": "soon")"}), "\"fct_ns\" is not a number"},
           {Result({R"("fct_ns": 1e999)"}), "a number is out of range"},
           {Result({""}, R"("distributions": {"gap_ns": {"points": [[1]]}}, )"), "not two numbers"},
           {absl::StrCat(R"({"config": )", std::string(100'000, '[')), "nested too deeply"}}) {
    EXPECT_THAT(Refusal(text), HasSubstr(cause));
  }
  EXPECT_THAT(std::string(ReadResult("/").status().message()), HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace fauxnic
