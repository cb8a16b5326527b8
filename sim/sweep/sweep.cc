#include "sim/sweep/sweep.h"

#include <algorithm>
#include <map>
#include <thread>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "core/status_macros.h"
#include "sim/lab/html_report.h"
#include "sim/lab/result_reader.h"
#include "sim/lab/study_csv.h"
#include "sim/lab/text_table.h"
#include "sim/launcher/say.h"

namespace fauxnic {
namespace {

std::string Points(size_t count) { return absl::StrCat(count, count == 1 ? " point" : " points"); }

// What the folder holds of a plan, before any work.
struct Survey {
  Survey(const Plan& plan, const SweepFolder& folder) {
    for (const Point& point : plan.points) {
      const auto changes = folder.ChangesOf(point);
      if (!point.validity.ok()) {
        ++invalid;
      } else if (changes && changes->empty()) {
        ++finished;
      } else {
        ++to_run;
        if (changes) ++outdated_by_cause[absl::StrJoin(*changes, " and ")];
      }
    }
  }

  void Announce() const {
    for (const auto& [cause, count] : outdated_by_cause) {
      Say(absl::StrCat(cause, " changed, so ", Points(count), " must run again"));
    }
    Say(absl::StrCat(Points(to_run), " to run",
                     finished > 0 ? absl::StrCat(", ", finished, " already finished") : "",
                     invalid > 0 ? absl::StrCat(", ", invalid, " invalid") : ""));
  }

  size_t to_run = 0;
  size_t finished = 0;
  size_t invalid = 0;
  std::map<std::string, size_t> outdated_by_cause;
};

// Only the first rank to arrive sees the folder as the last sweep left it.
absl::Status Join(const Plan& plan, const SweepFolder& folder, const Rank& rank) {
  FAUXNIC_ASSIGN_OR_RETURN(const SweepFolder::Lock gate, folder.CloseGate());
  FAUXNIC_ASSIGN_OR_RETURN(const bool first, folder.Join(rank.leads()));
  if (!first) return absl::OkStatus();
  const Survey survey(plan, folder);
  if (survey.to_run > 0) folder.ForgetReport();
  if (survey.to_run > 0 || rank.leads()) survey.Announce();
  return absl::OkStatus();
}

// Rank 0 may have died, or have been given a sweep of its own in another folder.
void AwaitLeadersReport(const SweepFolder& folder) {
  constexpr auto kPause = std::chrono::milliseconds(50);
  std::chrono::milliseconds missed_for{};
  while (!folder.IsReported() && missed_for < kPatienceWithLeader) {
    std::this_thread::sleep_for(kPause);
    missed_for = folder.HasLeader() ? std::chrono::milliseconds() : missed_for + kPause;
  }
}

Study StudyOf(const std::string& title, const Plan& plan, const SweepFolder& folder) {
  Study study = {.title = title, .keys = plan.keys, .runs = {}};
  for (const Point& point : plan.points) {
    Study::Run& run = study.runs.emplace_back();
    run.values = point.values;
    run.seed = point.seed;
    if (const absl::Status failure = folder.FailureOf(point); !failure.ok()) {
      run.figures = failure;
    } else {
      run.file = SweepFolder::ResultOf(point);
      run.figures = ReadResult(folder.path() / run.file);
    }
  }
  return study;
}

absl::StatusOr<bool> Conclude(const Study& study, const SweepFolder& folder) {
  absl::Status written = folder.Report(StudyCsv(study), HtmlReport(study));
  written.Update(WriteToStandardOutput(TextTable(study)));
  FAUXNIC_RETURN_IF_ERROR(written);
  Say(absl::StrCat("wrote ", (folder.path() / SweepFolder::kCsv).string(), " and ",
                   (folder.path() / SweepFolder::kReport).string()));
  const size_t troubled = std::ranges::count_if(
      study.runs, [](const Study::Run& run) { return run.outcome() != "complete"; });
  if (troubled > 0) {
    Say(absl::StrCat(troubled, " of ", Points(study.runs.size()), " failed or got stuck"));
  }
  return troubled == 0;
}

}  // namespace

absl::StatusOr<bool> RunSweep(const Sweep& sweep, const Worker& worker) {
  FAUXNIC_ASSIGN_OR_RETURN(const Plan plan, MakePlan(sweep.axes, sweep.seeds, worker.simulator));
  FAUXNIC_ASSIGN_OR_RETURN(const SweepFolder folder, SweepFolder::Open(sweep.folder, plan));
  const bool leads = worker.rank.leads();
  if (leads) {
    for (const std::string& warning : plan.warnings) Say("warning: " + warning);
  }
  FAUXNIC_RETURN_IF_ERROR(Join(plan, folder, worker.rank));
  FAUXNIC_RETURN_IF_ERROR(RunPoints(plan, folder, worker));

  // A rank that ended with a bad status before the report was written would have mpirun kill the
  // rest, so only the one that writes it tells of failed points.
  if (!leads) AwaitLeadersReport(folder);
  FAUXNIC_ASSIGN_OR_RETURN(const SweepFolder::Lock gate, folder.CloseGate());
  if (!leads && folder.IsReported()) return true;
  return Conclude(StudyOf(sweep.title, plan, folder), folder);
}

}  // namespace fauxnic
