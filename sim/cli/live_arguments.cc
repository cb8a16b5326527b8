#include "sim/cli/live_arguments.h"

#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "core/status_macros.h"
#include "sim/launcher/say.h"

namespace fauxnic {
namespace {

absl::StatusOr<channel::FlawSet> ChecksOf(const LiveArguments& arguments) {
  if (!arguments.check) {
    if (arguments.suppressed.empty() && !arguments.junit_file) return channel::FlawSet{};
    return absl::InvalidArgumentError(
        absl::StrCat(arguments.junit_file ? "--junit" : "--suppress", " needs --check"));
  }
  const std::vector<std::string> names(channel::kFlawNames.begin(), channel::kFlawNames.end());
  const std::vector<std::string> kinds =
      absl::StrSplit(absl::StrJoin(arguments.suppressed, ","), ',', absl::SkipEmpty());
  channel::FlawSet checks = channel::FlawSet::All();
  for (const std::string& kind : kinds) {
    const auto found = std::ranges::find(names, kind);
    if (found == names.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("--suppress: \"", kind, "\" is not one of: ", absl::StrJoin(names, ", ")));
    }
    checks.Remove(static_cast<channel::Flaw>(found - names.begin()));
  }
  return checks;
}

}  // namespace

absl::StatusOr<ServerOptions> LiveArguments::Configure(
    std::vector<std::string> command_line) const {
  FAUXNIC_ASSIGN_OR_RETURN(std::vector<Assignment> assignments, fabric.FromFile());
  if (hosts) assignments.push_back({"network.hosts", *hosts, "--hosts"});
  FAUXNIC_ASSIGN_OR_RETURN(const std::vector<Assignment> overrides, fabric.Overrides());
  assignments.insert(assignments.end(), overrides.begin(), overrides.end());
  ServerOptions options;
  FAUXNIC_ASSIGN_OR_RETURN(options.config, MakeConfig(assignments, nullptr, fabric.plugins));
  options.command_line = std::move(command_line);
  options.scrutiny.explains = fabric.quiet ? 0 : 1;
  FAUXNIC_ASSIGN_OR_RETURN(options.scrutiny.checks, ChecksOf(*this));
  for (const std::string& warning : options.config.warnings) Say("warning: " + warning);
  return options;
}

absl::Status LiveArguments::OpenOutputsOf(ServerOptions& options, OutputFile& trace,
                                          const std::vector<NamedInput>& other_inputs) const {
  std::vector<NamedInput> inputs = fabric.InputsOf(options.config);
  inputs.insert(inputs.end(), other_inputs.begin(), other_inputs.end());
  return OpenOutputs({{{"--pcap", fabric.pcap_file, options.pcap},
                       {"--result", fabric.result_file, options.result},
                       {"--frames", fabric.frames_file, options.frames},
                       {"--junit", junit_file, options.junit},
                       {"--record", fabric.recording.file, trace}}},
                     inputs);
}

}  // namespace fauxnic
