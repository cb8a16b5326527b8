// The input is a trace.

#include "sim/scenario/traces.h"

#include <algorithm>

#include <absl/strings/str_split.h>

#include "sim/replay/survey.h"
#include "tests/fuzz/brief_run.h"
#include "tests/fuzz/files.h"
#include "tests/support/damage.h"
#include "traces/scanner.h"
#include "traces/tools/diff.h"
#include "traces/tools/overview.h"
#include "traces/writer.h"

namespace fauxnic::fuzz {
namespace {

using trace::Parser;
using trace::Record;

constexpr const char* kTraceName = "t.jsonl";

// What follows it would make a number longer, if it were read.
std::string Padded(std::string_view line) {
  return std::string(line).append(trace::LineSource::kPadding, '0');
}

// Returns the line as the writer spells it, if it is good.
std::optional<std::string> ReadBothWays(Parser& parser, std::string_view line) {
  const std::string buffer = Padded(line);
  const std::string_view text(buffer.data(), line.size());
  Record parsed;
  Record scanned;
  const bool is_scanned = trace::ScanAsWritten(text, scanned);
  const Parser::Result result = parser.Parse(text, parsed);
  if (result != Parser::Result::kParsed) {
    Check(!is_scanned, "the scanner takes a line that the parser refuses");
    Check(result == Parser::Result::kEndMark || !parser.complaint().empty(), "no complaint");
    return std::nullopt;
  }
  std::string written = LineOf(parsed);
  if (is_scanned) CheckSame(LineOf(scanned), written, "the scanner and the parser differ");
  return written;
}

void CheckEachLine(const std::string& input) {
  Parser parser;
  for (const absl::string_view line : absl::StrSplit(input, '\n', absl::SkipEmpty())) {
    if (const auto written = ReadBothWays(parser, {line.data(), line.size()})) {
      CheckSame(ReadBothWays(parser, *written).value_or(parser.complaint()), *written,
                "a line changes when it is written and read");
    }
  }
}

// The same input always gets the same ones, so that a case repeats.
replay::Options OptionsFor(const std::string& input) {
  return {.timing = static_cast<replay::Timing>(input.size() % replay::kTimingNames.size()),
          .errors = input.size() % 2 == 0 ? replay::Errors::kInject : replay::Errors::kNatural};
}

Fate RunTrace(const std::string& input) {
  CheckEachLine(input);
  const trace::FilePtr file = FileOf(kTraceName, input);
  const auto overview = trace::Overview(file);
  if (!overview.ok()) return CheckRefusal(overview.status(), {kTraceName});
  const auto differences = trace::Diff(file, file);
  CheckOk(differences.status(), "a trace that can be shown can't be compared");
  CheckSame(differences->text, "", "a trace differs from itself");

  const auto survey = replay::Survey::Of(file);
  if (!survey.ok()) return CheckRefusal(survey.status(), {kTraceName});
  for (const auto& [key, value] : (*survey)->header.settings) {
    if (LeadsOutside({{key, value, ""}})) return Fate::kLeftAlone;
  }
  const ScratchFolder folder;
  const auto scenario = ScenarioOfTrace(*survey, OptionsFor(input), {}, {}, {});
  return scenario.ok() ? RunBriefly(*scenario) : CheckRefusal(scenario.status(), {kTraceName});
}

// Gives one line a member of another, which is how optional keys meet.
void BorrowAMember(std::string& input, RandomStream& random) {
  const size_t start = input.find(",\"", random.Below(input.size() + 1));
  const size_t to = input.find("}\n", random.Below(input.size() + 1));
  if (start == std::string::npos || to == std::string::npos) return;
  const size_t end = std::min(input.find(",\"", start + 1), input.find('}', start));
  input.insert(to, input.substr(start, end - start));
}

void MutateTrace(std::string& input, RandomStream& random) {
  if (random.Chance(0.8)) return test::DamageText(input, random);
  if (random.Chance(0.5)) return BorrowAMember(input, random);
  test::InsertLine(input, R"({"op":"destroy","id":)" + std::to_string(random.Below(20)) + "}",
                   random);
}

// Each again as fauxnic writes it, which is what the scanner takes, and the last compressed too.
std::vector<std::string> RewriteTraceSeeds() {
  std::vector<std::string> seeds;
  const auto rewrite = [&](const std::filesystem::path& path, const std::string& name) {
    const auto reader = trace::Reader::Open(trace::File::Open(path).value()).value();
    const trace::FilePtr copy = FileOf(name);
    trace::Writer writer(copy->fd(), name, reader->header());
    for (Record record; reader->Next(record).value();) writer.Write(record);
    CheckOk(writer.Finish(), "writing a seed");
    seeds.push_back(ContentOf(*copy));
  };
  const std::vector<std::filesystem::path> paths = KeptFiles("seeds", kTraces);
  for (const std::filesystem::path& path : paths) rewrite(path, kTraceName);
  rewrite(paths.back(), "t.jsonl.zst");
  return seeds;
}

}  // namespace

const Target kTraces = {"traces", RunTrace, MutateTrace, RewriteTraceSeeds};

}  // namespace fauxnic::fuzz
