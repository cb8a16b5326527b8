#include "sim/cli/serve_command.h"

#include <utility>

#include <absl/strings/str_cat.h>

#include "sim/cli/conclusion.h"
#include "sim/launcher/lasting_fabric.h"
#include "sim/launcher/launcher.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"

namespace fauxnic {
namespace {

int Fail(int exit_status, absl::string_view message) {
  Say(std::string(message));
  return exit_status;
}

}  // namespace

int ServeCommand(const ServeArguments& arguments, std::vector<std::string> command_line) {
  if (arguments.live.fabric.recording.given()) {
    return Fail(kBadInput,
                "a lasting fabric records nothing itself; try: fauxnic run --attach SOCKET "
                "--record TRACE -- COMMAND");
  }
  if (const absl::Status real = CheckInRealTime(); !real.ok()) return Conclude(real);
  ReserveStandardStreams();
  absl::StatusOr<ServerOptions> options = arguments.live.Configure(std::move(command_line));
  if (!options.ok()) return Conclude(options.status());

  // Before the outputs, which may be those of a fabric that has the socket already.
  const std::string path = arguments.socket.value_or("fauxnic.sock");
  absl::StatusOr<std::unique_ptr<SocketFile>> socket = SocketFile::Claim(path);
  if (!socket.ok()) {
    return Fail(kBadInput,
                absl::StrCat("cannot listen on ", path, ": ", socket.status().message()));
  }
  OutputFile no_trace;
  if (const absl::Status opened = arguments.live.OpenOutputsOf(*options, no_trace); !opened.ok()) {
    return Conclude(opened);
  }

  const absl::StatusOr<ServerSummary> summary = KeepLastingFabric(*options, *std::move(socket));
  if (!summary.ok()) return Fail(kBadOutcome, summary.status().message());
  if (const uint32_t left = summary->processes_left; left > 0) {
    Say(absl::StrCat("the fabric has ended, but ", left, left == 1 ? " process" : " processes",
                     " still had the device open"));
  }
  if (arguments.live.require_traffic && summary->requests_executed == 0) {
    return Fail(kBadOutcome, "--require-traffic: no RDMA message was delivered");
  }
  return summary->findings > 0 || summary->missed_faults > 0 ? kBadOutcome : 0;
}

}  // namespace fauxnic
