#include "sim/cli/report_command.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "sim/cli/conclusion.h"
#include "sim/cli/fabric_arguments.h"
#include "sim/lab/html_report.h"
#include "sim/lab/labels.h"
#include "sim/lab/result_reader.h"
#include "sim/lab/study_csv.h"
#include "sim/lab/text_table.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"

namespace fauxnic {
namespace {

absl::StatusOr<Study> ReadStudy(const std::vector<std::string>& files) {
  std::vector<Study::Run> runs;
  for (const std::string& file : files) {
    FAUXNIC_ASSIGN_OR_RETURN(Figures figures, ReadResult(file));
    // A copy would pass for another sample, and narrow the intervals.
    const auto original = std::ranges::find_if(runs, [&](const Study::Run& run) {
      return run.seed == figures.seed && run.figures->digest == figures.digest &&
             run.figures->settings == figures.settings;
    });
    if (original != runs.end()) {
      Say(absl::StrCat("warning: ", file, " is the same run as ", original->file,
                       ", so it is left out"));
      continue;
    }
    const uint64_t seed = figures.seed;
    runs.push_back({.values = {}, .seed = seed, .file = file, .figures = std::move(figures)});
  }
  return LabelBySettings(std::move(runs));
}

absl::Status WriteReport(const ReportArguments& arguments) {
  FAUXNIC_ASSIGN_OR_RETURN(Study study, ReadStudy(arguments.result_files));
  if (arguments.title) study.title = *arguments.title;

  std::vector<NamedInput> inputs(arguments.result_files.size());
  std::ranges::transform(arguments.result_files, inputs.begin(), [](const std::string& file) {
    return NamedInput{"the result " + file, file};
  });
  OutputFile html;
  OutputFile csv;
  FAUXNIC_RETURN_IF_ERROR(OpenOutputs(
      {{{"--out", arguments.html_file, html, true}, {"--csv", arguments.csv_file, csv, true}}},
      inputs));

  absl::Status written = html.Write(HtmlReport(study));
  if (csv) written.Update(csv.Write(StudyCsv(study)));
  if (!html.is_standard_output() && !csv.is_standard_output()) {
    written.Update(WriteToStandardOutput(TextTable(study)));
  }
  return written;
}

}  // namespace

int ReportCommand(const ReportArguments& arguments) {
  ReserveStandardStreams();
  return Conclude(WriteReport(arguments));
}

}  // namespace fauxnic
