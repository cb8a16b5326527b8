#include "sim/lab/study_csv.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "sim/lab/metrics.h"
#include "sim/report/csv.h"

namespace fauxnic {

std::string StudyCsv(const Study& study) {
  std::string csv;
  for (const std::string& key : study.keys) absl::StrAppend(&csv, CsvText(key), ",");
  csv += "seed,outcome,";
  for (const Metric& metric : kMetrics) absl::StrAppend(&csv, metric.key, ",");
  csv += "result,error\n";

  for (const Study::Run& run : study.runs) {
    for (const std::string& value : run.values) absl::StrAppend(&csv, CsvText(value), ",");
    absl::StrAppend(&csv, run.seed, ",", CsvText(run.outcome()), ",");
    for (const Metric& metric : kMetrics) {
      const Figure figure = run.figures.ok() ? run.figures->headline.*metric.figure : std::nullopt;
      // A spreadsheet keeps 15 digits.
      absl::StrAppend(&csv, figure ? absl::StrFormat("%.15g", *figure) : "", ",");
    }
    absl::StrAppend(&csv, CsvText(run.file), ",",
                    CsvText(std::string(run.figures.status().message())), "\n");
  }
  return csv;
}

}  // namespace fauxnic
