#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "sim/lab/estimate.h"
#include "sim/lab/figures.h"

namespace fauxnic {

// Runs to compare. TextTable, StudyCsv and HtmlReport show one.
struct Study {
  struct Run {
    // Its figures' outcome, or "failed".
    std::string outcome() const { return figures.ok() ? figures->outcome : "failed"; }

    std::vector<std::string> values;  // One for each of the keys.
    uint64_t seed = 0;
    std::string file;  // Of its result, as it is to be shown. May be empty.
    // From ReadResult, or an error whose message says why the run has no result.
    absl::StatusOr<Figures> figures;
  };

  std::string title;
  std::vector<std::string> keys;  // What was varied, if anything.
  std::vector<Run> runs;
};

// The runs of a study that have the same values. It points into the study.
struct RunGroup {
  // Over the runs that have this figure.
  std::optional<Estimate> Mean(const std::function<Figure(const Figures&)>& figure_of) const;
  // Such as "complete", or "2 complete, 1 failed".
  std::string Outcomes() const;

  std::vector<std::string> values;
  std::vector<const Study::Run*> runs;
  std::vector<const Figures*> results;  // Of those that have one.
};

// In the order of their first runs.
std::vector<RunGroup> GroupsOf(const Study& study);

}  // namespace fauxnic
