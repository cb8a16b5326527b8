#include <algorithm>

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "sim/lab/html_report.h"
#include "sim/lab/labels.h"
#include "sim/lab/metrics.h"
#include "sim/lab/study_csv.h"
#include "sim/lab/text_table.h"

namespace fauxnic {
namespace {

using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Le;
using ::testing::Not;
using ::testing::Optional;
using ::testing::SizeIs;
using ::testing::StartsWith;

using Words = std::vector<std::string>;

Words LinesOf(const std::string& text) { return absl::StrSplit(text, '\n', absl::SkipEmpty()); }

Study::Run RunWith(Words values, uint64_t seed, Figure goodput_gbps) {
  Figures figures;
  figures.outcome = "complete";
  figures.headline.goodput_gbps = goodput_gbps;
  figures.headline.drops = 0;
  return {std::move(values), seed, "", figures};
}

Study::Run RunOf(Settings settings, Words command = {"fauxnic", "sim", "dir/s.toml"}) {
  Figures figures;
  figures.settings = std::move(settings);
  figures.command = std::move(command);
  return {{}, 1, "", figures};
}

Study WithAFailure() {
  return {.title = "",
          .keys = {"pacing.scheduler"},
          .runs = {RunWith({"wheel"}, 1, 90),
                   RunWith({"exact"}, 1, 50),
                   RunWith({"wheel"}, 2, 92),
                   {{"exact"}, 2, "", absl::InternalError("it ran out of memory, sadly")},
                   {{"=1+1"}, 1, "", absl::InternalError("no such scheduler")}}};
}

TEST(EstimateTest, MarginsFollowTheTableOfStudentsT) {
  for (const auto& [degrees, t] : std::map<size_t, double>{{1, 12.706},
                                                           {2, 4.303},
                                                           {3, 3.182},
                                                           {4, 2.776},
                                                           {9, 2.262},
                                                           {30, 2.042},
                                                           {100, 1.984}}) {
    // One sample of n among n - 1 zeros has a mean of 1, and a standard error of 1.
    std::vector<double> samples(degrees);
    samples.push_back(static_cast<double>(degrees + 1));
    const Estimate estimate = EstimateMean(samples).value_or(Estimate());
    EXPECT_NEAR(estimate.mean, 1, 1e-9);
    EXPECT_THAT(estimate.margin, Optional(DoubleNear(t, 0.0005))) << degrees;
  }
}

TEST(EstimateTest, OneSampleHasNoIntervalAndEqualOnesAnEmptyOne) {
  EXPECT_FALSE(EstimateMean({}));
  EXPECT_EQ(EstimateMean({{0.1}}).value_or(Estimate()).margin, std::nullopt);
  EXPECT_THAT(EstimateMean({{0.1, 0.1, 0.1}}).value_or(Estimate()).margin, Optional(0));
}

TEST(DistributionTest, PoolingWeighsByCountAndKeepsTheTail) {
  Distribution many = {.count = 99'000, .points = {}};
  for (int i = 1; i <= 990; ++i) many.points.push_back({1.0 * i, i / 990.0});
  const Distribution few = {.count = 1000, .points = {{2000, 0.9}, {3000, 0.999}, {4000, 1}}};
  const Distribution none;
  const Distribution pooled = Pool({{&many, &few, &none}});
  EXPECT_EQ(pooled.count, 100'000);
  EXPECT_THAT(pooled.points, SizeIs(Le(300)));
  EXPECT_THAT(pooled.Percentile(0.5), Optional(DoubleNear(500, 6)));
  EXPECT_THAT(pooled.Percentile(0.999), Optional(2000));
  EXPECT_THAT(pooled.Percentile(0.9999), Optional(3000));
  EXPECT_THAT(pooled.Percentile(1), Optional(4000));
}

TEST(TextTableTest, GivesMeansIntervalsAndFailures) {
  EXPECT_EQ(TextTable(WithAFailure()), R"(pacing.                                   goodput
scheduler  runs  outcome                     Gb/s
wheel      2     complete              91.0 ±12.7
exact      2     1 complete, 1 failed  50.0
=1+1       1     failed                   -

± gives the 95% confidence interval of the mean over seeds
failed: pacing.scheduler=exact seed=2: it ran out of memory, sadly
failed: pacing.scheduler==1+1 seed=1: no such scheduler
)");
}

TEST(TextTableTest, MarksAMeanOfOnlySomeRuns) {
  const Study study = {"", {}, {RunWith({}, 1, 0.002), RunWith({}, 2, std::nullopt)}};
  EXPECT_THAT(TextTable(study),
              AllOf(HasSubstr("Mb/s"), HasSubstr("2.00*"), HasSubstr("* leaves")));
}

TEST(TextTableTest, EveryFigureFitsTheTerminalBesideLongLabels) {
  for (const size_t length : {5, 58, 110}) {
    Study study = {"", {"key"}, {RunWith({std::string(length, 'x')}, 1, 1)}};
    for (const Metric& metric : kMetrics) study.runs[0].figures->headline.*metric.figure = 123456;
    const std::string table = TextTable(study);
    EXPECT_THAT(LinesOf(table), Each(SizeIs(Le(120))));
    EXPECT_THAT(table, AllOf(HasSubstr(std::string(length, 'x')), HasSubstr("state kB")));
  }
}

TEST(TextTableTest, TextCannotSteerTheTerminal) {
  const Study study = {"", {"\x1b[2J"}, {{{"a\nb"}, 1, "", absl::InternalError("\x1b[31m")}}};
  EXPECT_THAT(TextTable(study), AllOf(Not(HasSubstr("\x1b")), HasSubstr("a?b")));
}

TEST(StudyCsvTest, HasARowForEachRunEvenIfItFailed) {
  const Words lines = LinesOf(StudyCsv(WithAFailure()));
  EXPECT_THAT(
      lines,
      ElementsAre(StartsWith("pacing.scheduler,seed,outcome,flows,flows_finished,go"),
                  StartsWith("wheel,1,complete,,,90,"), StartsWith("exact,1,complete,,,50,"),
                  StartsWith("wheel,2,complete,,,92,"),
                  EndsWith(",,\"it ran out of memory, sadly\""), StartsWith("'=1+1,1,failed,,,,")));
  EXPECT_EQ(std::ranges::count(lines.front(), ','), std::ranges::count(lines.back(), ','));
}

TEST(HtmlReportTest, HoldsFailuresAndEscapesMarkup) {
  Study study = WithAFailure();
  study.title = "</script><!--{{script}}\xff";
  EXPECT_THAT(HtmlReport(study), AllOf(HasSubstr("no such scheduler"),
                                       HasSubstr(R"(\u003c/script>\u003c!--{{script}}\ufffd)")));
}

TEST(LabelsTest, RunsWithTheSameSettingsNeedNone) {
  const Study study = LabelBySettings({RunOf({{"a", "1"}}), RunOf({{"a", "1"}})});
  EXPECT_THAT(study.keys, IsEmpty());
  EXPECT_THAT(GroupsOf(study), SizeIs(1));
  EXPECT_EQ(study.title, "s.toml");
}

TEST(LabelsTest, AFewDifferencesAreAllGiven) {
  const Study study = LabelBySettings(
      {RunOf({{"a", "1"}, {"same", "x"}}), RunOf({{"a", "2"}, {"b", "new"}, {"same", "x"}})});
  EXPECT_THAT(study.keys, ElementsAre("a", "b"));
  EXPECT_THAT(study.runs[0].values, ElementsAre("1", "(unset)"));
}

TEST(LabelsTest, ManyDifferencesGiveWayToTheirCause) {
  const auto all = [](const std::string& value) {
    return Settings{{"a", value}, {"b", value}, {"c", value}, {"d", value}};
  };
  const Words other_scenario = {"fauxnic", "sim", "--config", "c.toml", "t.toml"};
  const Words set_by_hand = {"fauxnic", "sim", "s.toml", "--set", "c=3"};
  const Study study = LabelBySettings(
      {RunOf(all("1")), RunOf(all("2"), other_scenario), RunOf(all("3"), set_by_hand)});
  EXPECT_THAT(study.keys, ElementsAre("scenario", "c"));
  EXPECT_THAT(study.runs[1].values, ElementsAre("t.toml", "2"));
  EXPECT_THAT(GroupsOf(study), SizeIs(3));
}

TEST(LabelsTest, LiveRunsDifferByTheirProgramsButNotTheirOptions) {
  const Study study = LabelBySettings(
      {RunOf({}, {"fauxnic", "run", "--result", "a.json", "--", "ping", "--fast"}),
       RunOf({}, {"fauxnic", "run", "--seed=2", "--require-traffic", "ping", "--fast"}),
       RunOf({}, {"fauxnic", "run", "--result", "c.json", "pong"})});
  const std::vector<RunGroup> groups = GroupsOf(study);
  ASSERT_THAT(groups, SizeIs(2));
  EXPECT_THAT(groups[0].values, ElementsAre("ping --fast"));
  EXPECT_THAT(groups[1].values, ElementsAre("pong"));
}

}  // namespace
}  // namespace fauxnic
