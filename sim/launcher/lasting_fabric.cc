#include "sim/launcher/lasting_fabric.h"

#include <sys/wait.h>

#include <csignal>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "sim/launcher/fabric_process.h"
#include "sim/launcher/say.h"

namespace fauxnic {
namespace {

// A signal that is blocked arrives even if it is ignored, as SIGHUP is under nohup.
bool AsksForTheEnd(int signal) {
  struct sigaction action{};
  if (signal == SIGHUP)
    return sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN;
  return signal == SIGINT || signal == SIGTERM || signal == SIGQUIT;
}

}  // namespace

absl::StatusOr<ServerSummary> KeepLastingFabric(const ServerOptions& options,
                                                std::unique_ptr<SocketFile> socket) {
  const Signals signals;
  FAUXNIC_ASSIGN_OR_RETURN(
      FabricProcess fabric,
      FabricProcess::Start(options, signals, socket->path(), socket->TakeListener()));
  const uint32_t hosts = options.config.network.hosts;
  Say(absl::StrCat("serving ", hosts, hosts == 1 ? " host" : " hosts",
                   "; join with: fauxnic run --attach ", socket->path(), " -- COMMAND"));
  while (true) {
    const int signal = sigwaitinfo(&signals.handled(), nullptr);
    if (int status = 0; waitpid(fabric.pid(), &status, WNOHANG) > 0) {
      return fabric.ExplainDeath(status);
    }
    if (AsksForTheEnd(signal)) break;
  }
  socket.reset();
  return fabric.Stop(Outcome::kComplete);
}

}  // namespace fauxnic
