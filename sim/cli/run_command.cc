#include "sim/cli/run_command.h"

#include <cstdlib>
#include <utility>

#include <absl/strings/str_cat.h>

#include "core/assignments.h"
#include "core/quantity.h"
#include "core/status_macros.h"
#include "sim/launcher/launcher.h"
#include "sim/launcher/processes.h"
#include "verbs_shim/channel/protocol.h"

namespace fauxnic {
namespace {

absl::StatusOr<Config> ConfigFrom(const RunArguments& arguments) {
  FAUXNIC_ASSIGN_OR_RETURN(std::vector<Assignment> assignments, arguments.fabric.FromFile());
  if (arguments.hosts) assignments.push_back({"network.hosts", *arguments.hosts, "--hosts"});
  FAUXNIC_ASSIGN_OR_RETURN(const std::vector<Assignment> overrides, arguments.fabric.Overrides());
  assignments.insert(assignments.end(), overrides.begin(), overrides.end());
  return MakeConfig(assignments, nullptr, arguments.fabric.plugins);
}

absl::Status CheckInheritedHost(uint32_t hosts) {
  const char* const text = std::getenv(channel::kHostVariable);
  if (text == nullptr || text[0] == '\0') return absl::OkStatus();
  const absl::StatusOr<uint64_t> host = ParseCount(text);
  if (host.ok() && *host < hosts) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(channel::kHostVariable, " is \"", text,
                                                 "\", but hosts are numbered from 0 to ", hosts - 1,
                                                 "; see --hosts"));
}

absl::StatusOr<RunOptions> OptionsFrom(const RunArguments& arguments) {
  if (arguments.command.empty()) {
    return absl::InvalidArgumentError("no command to run; try: fauxnic run -- ibv_devinfo");
  }
  RunOptions options;
  options.command = arguments.command;
  options.require_traffic = arguments.require_traffic;
  if (arguments.timeout) {
    FAUXNIC_ASSIGN_OR_RETURN(options.timeout, ParseTimeout(*arguments.timeout));
  }
  ServerOptions& server = options.server;
  FAUXNIC_ASSIGN_OR_RETURN(server.config, ConfigFrom(arguments));
  FAUXNIC_RETURN_IF_ERROR(CheckInheritedHost(server.config.network.hosts));

  // Last, so that a mistake in any other option leaves these files alone.
  const FabricArguments& fabric = arguments.fabric;
  FAUXNIC_RETURN_IF_ERROR(OpenOutputs({{{"--pcap", fabric.pcap_file, server.pcap},
                                        {"--result", fabric.result_file, server.result},
                                        {"--frames", fabric.frames_file, server.frames}}},
                                      fabric.InputsOf(server.config)));
  return options;
}

}  // namespace

int RunCommand(const RunArguments& arguments, std::vector<std::string> command_line) {
  ReserveStandardStreams();
  absl::StatusOr<RunOptions> options = OptionsFrom(arguments);
  if (!options.ok()) {
    Say(std::string(options.status().message()));
    return exit_status::kFailed;
  }
  for (const std::string& warning : options->server.config.warnings) Say("warning: " + warning);
  options->server.command_line = std::move(command_line);
  return Launch(*options);
}

}  // namespace fauxnic
