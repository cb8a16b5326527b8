#include "sim/sweep/plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "core/status_macros.h"
#include "sim/sweep/inspection.h"

namespace fauxnic {
namespace {

// A value for each key. Seeds don't change which files are read, so they share one inspection.
struct Combination {
  std::vector<Assignment> assignments;
  absl::StatusOr<Simulator::Inputs> inputs;
};

absl::Status CheckSize(const std::vector<Axis>& axes, uint64_t seeds) {
  auto points = static_cast<double>(seeds);
  for (const Axis& axis : axes) points *= static_cast<double>(axis.values.size());
  if (points <= kMaxPoints) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "--vary and --seeds make %.0f points, above the limit of %d", points, kMaxPoints));
}

std::vector<Combination> Combine(const std::vector<Axis>& axes) {
  std::vector<Combination> combinations(1);
  for (const Axis& axis : axes) {
    for (const Combination& shorter : std::exchange(combinations, {})) {
      for (const std::string& value : axis.values) {
        combinations.emplace_back(shorter).assignments.push_back({axis.key, value, "--vary"});
      }
    }
  }
  return combinations;
}

// As opposed to a good value that doesn't go with the rest. A value is read even if a later one
// overrides it, unless it names something, and then its error says that there is no such thing.
bool IsMistyped(const Assignment& suspect, const absl::Status& error, const Combination& valid,
                const Simulator& simulator) {
  for (const char* no_such_thing : {"is not one of", "cannot read"}) {
    if (absl::StrContains(error.message(), no_such_thing)) return true;
  }
  std::vector<Assignment> overridden = valid.assignments;
  overridden.insert(overridden.begin(), suspect);
  return !Inspect(simulator, overridden).ok();
}

absl::Status CheckValues(const std::vector<Combination>& combinations, const Combination& valid,
                         const Simulator& simulator) {
  for (size_t axis = 0; axis < valid.assignments.size(); ++axis) {
    std::set<std::string> checked;
    for (const auto& [assignments, inputs] : combinations) {
      if (inputs.ok()) checked.insert(assignments[axis].value);
    }
    for (const Combination& combination : combinations) {
      const Assignment& suspect = combination.assignments[axis];
      if (!checked.insert(suspect.value).second) continue;
      std::vector<Assignment> among_valid = valid.assignments;
      among_valid[axis] = suspect;
      absl::Status error = Inspect(simulator, among_valid).status();
      if (IsMistyped(suspect, error, valid, simulator)) return error;
    }
  }
  return absl::OkStatus();
}

std::string Escaped(const std::string& text) {
  std::string escaped;
  for (const unsigned char letter : text) {
    if (absl::ascii_isalnum(letter) || letter == '.' || letter == '-' || letter == '_') {
      escaped += static_cast<char>(letter);
    } else {
      absl::StrAppendFormat(&escaped, "%%%02X", letter);
    }
  }
  return escaped;
}

std::string NameOf(const std::vector<Assignment>& assignments) {
  constexpr size_t kLongest = 200;  // Most file systems allow 255.
  const std::string name = absl::StrJoin(assignments, ",", [](std::string* out, const auto& given) {
    absl::StrAppend(out, Escaped(given.key), "=", Escaped(given.value));
  });
  return name.size() <= kLongest ? name : absl::StrCat(name.substr(0, kLongest), "~", HashOf(name));
}

Point PointAt(const Combination& combination, uint64_t seed) {
  Point point;
  for (const Assignment& given : combination.assignments) point.values.push_back(given.value);
  point.seed = seed;
  // So that the order of the options doesn't matter.
  point.assignments = combination.assignments;
  std::ranges::sort(point.assignments, {}, &Assignment::key);
  point.assignments.push_back({"seed", absl::StrCat(seed), "--seeds"});
  point.name = NameOf(point.assignments);
  point.validity = combination.inputs.status();
  if (point.validity.ok()) point.files = combination.inputs->files;
  return point;
}

absl::Status AddFingerprints(const Simulator& simulator, Plan& plan) {
  FAUXNIC_ASSIGN_OR_RETURN(const std::string program, HashOfFile("/proc/self/exe"));
  FileHasher hasher;
  for (Point& point : plan.points) {
    if (point.validity.ok()) {
      FAUXNIC_ASSIGN_OR_RETURN(point.inputs, hasher.Of(point.files));
      point.inputs["fauxnic itself"] = program;
      point.inputs["the command line"] =
          HashOf(absl::StrJoin(simulator.CommandFor(point.assignments), std::string(1, '\0')));
    }
    plan.identity = HashOf(absl::StrCat(plan.identity, point.name, TextOf(point.inputs)));
  }
  return absl::OkStatus();
}

// A setting that is for only some of the points is no mistake.
std::vector<std::string> WarningsOf(const std::vector<Combination>& combinations) {
  std::vector<std::string> warnings;
  std::map<std::string, size_t> counts;
  size_t valid = 0;
  for (const Combination& combination : combinations) {
    if (!combination.inputs.ok()) continue;
    ++valid;
    for (const std::string& warning : combination.inputs->warnings) {
      if (counts[warning]++ == 0) warnings.push_back(warning);
    }
  }
  std::erase_if(warnings, [&](const std::string& warning) {
    return absl::StrContains(warning, "has no effect") && counts[warning] < valid;
  });
  return warnings;
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const std::vector<Axis>& axes, uint64_t seeds,
                              const Simulator& simulator) {
  FAUXNIC_RETURN_IF_ERROR(CheckSize(axes, seeds));
  std::vector<Combination> combinations = Combine(axes);
  for (auto& [assignments, inputs] : combinations) inputs = Inspect(simulator, assignments);
  const auto valid = std::ranges::find_if(
      combinations, [](const Combination& combination) { return combination.inputs.ok(); });
  if (valid == combinations.end()) return combinations.front().inputs.status();
  const uint64_t first_seed = valid->inputs->seed;
  if (first_seed + (seeds - 1) < first_seed) {
    return absl::InvalidArgumentError("--seeds: the last seed would be above 2^64 - 1");
  }

  Plan plan;
  for (const Axis& axis : axes) plan.keys.push_back(axis.key);
  for (const Combination& combination : combinations) {
    for (uint64_t i = 0; i < seeds; ++i)
      plan.points.push_back(PointAt(combination, first_seed + i));
  }
  plan.warnings = WarningsOf(combinations);
  // This comes first, since a pipe that has been read makes every later value look wrong.
  FAUXNIC_RETURN_IF_ERROR(AddFingerprints(simulator, plan));
  FAUXNIC_RETURN_IF_ERROR(CheckValues(combinations, *valid, simulator));
  return plan;
}

absl::Status CheckUnchanged(const Point& point) {
  FAUXNIC_ASSIGN_OR_RETURN(const Fingerprint now, FileHasher().Of(point.files));
  const std::vector<std::string> changes = ChangesSince(TextOf(point.inputs), now);
  if (changes.empty()) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat(changes.front(), " changed during the sweep"));
}

}  // namespace fauxnic
