#include "sim/cli/run_command.h"

#include <fcntl.h>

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
  std::vector<Assignment> assignments;
  if (arguments.config_file) {
    FAUXNIC_ASSIGN_OR_RETURN(assignments, ReadTomlFile(*arguments.config_file));
  }
  if (arguments.hosts) assignments.push_back({"network.hosts", *arguments.hosts, "--hosts"});
  if (arguments.seed) assignments.push_back({"seed", *arguments.seed, "--seed"});
  for (const std::string& setting : arguments.settings) {
    FAUXNIC_ASSIGN_OR_RETURN(assignments.emplace_back(), ParseAssignment(setting, "--set"));
  }
  return MakeConfig(assignments);
}

absl::StatusOr<Time> ParseTimeout(const std::string& text) {
  const absl::StatusOr<Time> timeout = ParseTime(text);
  if (timeout.ok() && *timeout > 0s) return *timeout;
  return absl::InvalidArgumentError(absl::StrCat(
      "--timeout: ", timeout.ok() ? "must be above zero" : timeout.status().message()));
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

absl::Status CheckOutputsStandAlone(const ServerOptions& server,
                                    const std::optional<std::string>& config_file) {
  if (server.pcap.Overwrites(server.result.fd())) {
    return absl::InvalidArgumentError("--pcap and --result name the same file");
  }
  const UniqueFd config(open(config_file.value_or("").c_str(), O_PATH | O_CLOEXEC));
  for (const auto& [fd, name] :
       {std::pair(STDIN_FILENO, "standard input"), std::pair(STDOUT_FILENO, "standard output"),
        std::pair(STDERR_FILENO, "standard error"), std::pair(config.get(), "--config")}) {
    if (server.pcap.Overwrites(fd) || server.result.Overwrites(fd)) {
      return absl::InvalidArgumentError(
          absl::StrCat(server.pcap.Overwrites(fd) ? "--pcap" : "--result",
                       " would overwrite the file of ", name));
    }
  }
  return absl::OkStatus();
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
  if (arguments.pcap_file) {
    FAUXNIC_ASSIGN_OR_RETURN(server.pcap, OutputFile::Open("--pcap", *arguments.pcap_file));
  }
  if (arguments.result_file) {
    FAUXNIC_ASSIGN_OR_RETURN(server.result, OutputFile::Open("--result", *arguments.result_file));
  }
  FAUXNIC_RETURN_IF_ERROR(CheckOutputsStandAlone(server, arguments.config_file));
  server.pcap.Empty();
  server.result.Empty();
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
  options->server.command_line = std::move(command_line);
  return Launch(*options);
}

}  // namespace fauxnic
