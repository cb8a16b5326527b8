#include "sim/sweep/inspection.h"

#include <span>
#include <string>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "core/status_macros.h"
#include "sim/sweep/errand.h"

namespace fauxnic {
namespace {

// The seed, and then a line for each file and each warning.
std::string Pack(const Simulator::Inputs& inputs) {
  std::string text = absl::StrCat(inputs.seed);
  for (const std::string& file : inputs.files) absl::StrAppend(&text, "\nf", absl::CEscape(file));
  for (const std::string& warning : inputs.warnings) {
    absl::StrAppend(&text, "\nw", absl::CEscape(warning));
  }
  return text;
}

Simulator::Inputs Unpack(const std::string& text) {
  Simulator::Inputs inputs;
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  inputs.seed = std::stoull(lines.front());
  for (const std::string& line : std::span(lines).subspan(1)) {
    std::vector<std::string>& list = line.front() == 'f' ? inputs.files : inputs.warnings;
    absl::CUnescape(line.substr(1), &list.emplace_back());
  }
  return inputs;
}

}  // namespace

absl::StatusOr<Simulator::Inputs> Inspect(const Simulator& simulator,
                                          const std::vector<Assignment>& assignments) {
  const auto work = [&]() -> absl::StatusOr<std::string> {
    FAUXNIC_ASSIGN_OR_RETURN(const Simulator::Inputs inputs, simulator.Inspect(assignments));
    return Pack(inputs);
  };
  FAUXNIC_ASSIGN_OR_RETURN(Errand errand, Errand::Start(work));
  FAUXNIC_ASSIGN_OR_RETURN(const std::string answer, errand.Finish());
  return Unpack(answer);
}

}  // namespace fauxnic
