// The input is a capture, a result, or a text whose first line says what it is, as in "# htsim".

#include <algorithm>
#include <array>

#include "sim/lab/html_report.h"
#include "sim/lab/labels.h"
#include "sim/lab/result_reader.h"
#include "sim/lab/study_csv.h"
#include "sim/lab/text_table.h"
#include "sim/replay/survey.h"
#include "sim/report/result.h"
#include "sim/runner/scenario_run.h"
#include "sim/scenario/loader.h"
#include "sim/scenario/size_distribution.h"
#include "sim/scenario/traces.h"
#include "tests/fuzz/brief_run.h"
#include "tests/fuzz/captures.h"
#include "tests/fuzz/files.h"
#include "tests/support/damage.h"
#include "traces/tools/import/importer.h"

namespace fauxnic::fuzz {
namespace {

constexpr const char* kImportName = "imported";
constexpr const char* kImporterName = "importer.toml";

struct TextFormat {
  std::string_view first_line;
  std::string_view scenario;
};

constexpr auto kTextFormats = std::to_array<TextFormat>({
    {"# htsim", "duration='20us'\nworkload=[{kind='htsim',file='imported'}]"},
    {"# hpcc flows", "workload=[{kind='hpcc',file='imported'}]"},
    {"# hpcc topology",
     "network={topology='hpcc',file='imported'}\nworkload=[{kind='permutation',size='8KiB'}]"},
    {"# sizes",
     "duration='5us'\nnetwork.hosts=2\nworkload=[{kind='poisson',sizes='imported',load=0.01}]"},
});

void CheckSizes(const std::string& input) {
  const auto sizes = SizeDistribution::Parse(input, kImportName);
  if (!sizes.ok()) return;
  uint64_t least = 1;
  for (const double fraction : {0.0, 1e-9, 0.25, 0.5, 0.99, 1 - 0x1p-53}) {
    const uint64_t size = sizes->Quantile(fraction);
    Check(size >= least && size <= uint64_t{1} << 40, "the quantiles fall, or pass the limit");
    least = size;
  }
}

Fate ImportText(const std::string& input, const TextFormat& format) {
  CheckSizes(input);
  Put(kImporterName, format.scenario);
  const absl::StatusOr<Scenario> scenario = LoadScenario(kImporterName, {}, {});
  if (scenario.ok()) return RunBriefly(*scenario);
  return CheckRefusal(scenario.status(), {kImportName, kImporterName});
}

Fate ImportResult() {
  absl::StatusOr<Figures> figures = ReadResult(kImportName);
  if (!figures.ok()) return CheckRefusal(figures.status(), {kImportName});
  std::vector<Study::Run> runs;
  runs.push_back({.values = {}, .file = kImportName, .figures = std::move(figures)});
  const Study study = LabelBySettings(std::move(runs));
  Check(!TextTable(study).empty() && !StudyCsv(study).empty() && !HtmlReport(study).empty(),
        "a report is empty");
  return Fate::kTaken;
}

Fate ImportCapture(const std::string& input) {
  const auto import = trace::Import::Of(*FileOf(kImportName, input), IcrcPolicy::kIgnore);
  if (!import.ok()) return CheckRefusal(import.status(), {kImportName});
  const trace::FilePtr file = FileOf("the import's trace");
  trace::Writer writer(file->fd(), file->name(), {});
  CheckOk(import->Write(writer), "an import can't be written");
  CheckOk(writer.Finish(), "an import can't be written");

  const auto survey = replay::Survey::Of(file);
  CheckOk(survey.status(), "an import's own trace is refused");
  const auto scenario = ScenarioOfTrace(*survey, {}, {}, {}, {});
  CheckOk(scenario.status(), "an import's own trace is refused");
  // A capture needn't show why a request failed, so its replay may rightly diverge.
  return RunBriefly(*scenario) == Fate::kLeftAlone ? Fate::kLeftAlone : Fate::kTaken;
}

bool IsText(const std::string& input) { return input.starts_with('#') || input.starts_with('{'); }

Fate RunImport(const std::string& input) {
  if (!IsText(input)) return ImportCapture(input);
  const ScratchFolder folder;
  Put(kImportName, input);
  for (const TextFormat& format : kTextFormats) {
    if (input.starts_with(format.first_line)) return ImportText(input, format);
  }
  return ImportResult();
}

void MutateImport(std::string& input, RandomStream& random) {
  (IsText(input) ? test::DamageText : DamageCapture)(input, random);
}

std::string AResult() {
  const ScratchFolder folder;
  Put(kImporterName, "flow=[{src=0,dst=1,size='8KiB',count=2,rate_limit='10Gbps'}]");
  const Scenario scenario = LoadScenario(kImporterName, {}, {}).value();
  ScenarioRun run(scenario);
  while (const auto horizon = run.Step()) run.fabric().simulation().events.RunUntil(*horizon);
  CheckOk(WriteResult(run.Finish({}), OutputFile::Open("", kImportName).value()), "a result");
  return ContentOf(kImportName);
}

std::vector<std::string> MakeImportSeeds() {
  std::vector<std::string> seeds = RealCaptures();
  for (const Service service : {Service::kReliable, Service::kUnreliable, Service::kDatagram}) {
    seeds.push_back(Conversation(service).Capture());
  }
  seeds.push_back(AResult());
  return seeds;
}

}  // namespace

const Target kImports = {"imports", RunImport, MutateImport, MakeImportSeeds};

}  // namespace fauxnic::fuzz
