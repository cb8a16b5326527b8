#include "sim/cli/live_arguments.h"

#include <utility>

#include "core/status_macros.h"
#include "sim/launcher/launcher.h"

namespace fauxnic {

absl::StatusOr<ServerOptions> LiveArguments::Configure(
    std::vector<std::string> command_line) const {
  FAUXNIC_ASSIGN_OR_RETURN(std::vector<Assignment> assignments, fabric.FromFile());
  if (hosts) assignments.push_back({"network.hosts", *hosts, "--hosts"});
  FAUXNIC_ASSIGN_OR_RETURN(const std::vector<Assignment> overrides, fabric.Overrides());
  assignments.insert(assignments.end(), overrides.begin(), overrides.end());
  ServerOptions options;
  FAUXNIC_ASSIGN_OR_RETURN(options.config, MakeConfig(assignments, nullptr, fabric.plugins));
  options.command_line = std::move(command_line);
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
                       {"--record", fabric.recording.file, trace}}},
                     inputs);
}

}  // namespace fauxnic
