#include "sim/cli/doctor_command.h"

#include <algorithm>
#include <string>
#include <vector>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "sim/cli/conclusion.h"
#include "sim/doctor/examination.h"
#include "sim/launcher/launcher.h"
#include "sim/launcher/processes.h"

namespace fauxnic {
namespace {

const char* LabelOf(doctor::Verdict verdict) {
  switch (verdict) {
    case doctor::Verdict::kFine: return "ok";
    case doctor::Verdict::kAbsent: return "none";
    case doctor::Verdict::kLimited: return "limited";
    case doctor::Verdict::kFailed: break;
  }
  return "FAILED";
}

std::string RowOf(const doctor::Observation& observation) {
  const std::string head =
      absl::StrFormat("%-8s %-14s ", LabelOf(observation.verdict), observation.subject);
  std::vector<std::string> lines = observation.facts;
  if (!observation.remedy.empty()) lines.push_back("-> " + observation.remedy);
  return head + absl::StrJoin(lines, "\n" + std::string(head.size(), ' ')) + "\n";
}

}  // namespace

int DoctorCommand() {
  ReserveStandardStreams();
  if (const absl::Status status = CheckInRealTime(); !status.ok()) return Print(status);
  bool limited = false;
  const bool works = doctor::Examine([&](const doctor::Observation& observation) {
    limited |= observation.verdict == doctor::Verdict::kLimited;
    // The last line would fail in the same way.
    WriteToStandardOutput(RowOf(observation)).IgnoreError();
  });
  if (works) {
    return Print(limited ? "\nRuns work here, within the limits above.\n" : "\nRuns work here.\n");
  }
  return std::max(Print("\nRuns don't work here.\n"), kBadOutcome);
}

}  // namespace fauxnic
