#include "sim/launcher/fabric_process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cstring>
#include <random>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "sim/launcher/say.h"
#include "verbs_shim/channel/socket.h"

namespace fauxnic {
namespace {

struct LastWords {
  ServerSummary summary;
  std::array<char, 4096> error{};  // Empty if all went well.
};

void BeFabric(const ServerOptions& options, const Signals& signals, UniqueFd listener, int control,
              ServerLinks links) {
  prctl(PR_SET_NAME, "fauxnic-fabric");
  // Ctrl-C and the like are for the command, which may use the device while it shuts down.
  setpgid(0, 0);
  // A service manager signals every process at once. Our parent says when to end.
  for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGTTOU, SIGPIPE, SIGXFSZ}) {
    (void)std::signal(signal, SIG_IGN);
  }
  signals.Restore();
  (void)std::signal(SIGCHLD, SIG_DFL);
  LeaveInputAndOutput();

  links.say = Say;
  const absl::StatusOr<ServerSummary> summary = Serve(options, std::move(listener), control, links);
  LastWords words{.summary = summary.value_or(ServerSummary{})};
  summary.status().message().copy(words.error.data(), words.error.size() - 1);
  send(control, &words, sizeof(words), MSG_NOSIGNAL);
}

}  // namespace

absl::StatusOr<FabricProcess> FabricProcess::Start(const ServerOptions& options,
                                                   const Signals& signals,
                                                   const ServerLinks& links) {
  std::random_device random;
  std::string address = absl::StrFormat("@fauxnic-%08x%08x", random(), random());
  UniqueFd listener = channel::Listen(address.c_str());
  if (!listener) {
    return absl::UnavailableError(absl::StrCat("cannot create a socket: ", std::strerror(errno)));
  }
  return Start(options, signals, std::move(address), std::move(listener), links);
}

absl::StatusOr<FabricProcess> FabricProcess::Start(const ServerOptions& options,
                                                   const Signals& signals, std::string address,
                                                   UniqueFd listener, const ServerLinks& links) {
  FAUXNIC_ASSIGN_OR_RETURN(Child child, Fork([&](int control) {
                             BeFabric(options, signals, std::move(listener), control, links);
                           }));
  return FabricProcess(options, std::move(address), std::move(child));
}

absl::StatusOr<ServerSummary> FabricProcess::Stop(Outcome outcome) {
  send(child_.socket.get(), &outcome, sizeof(outcome), MSG_NOSIGNAL);
  kill(pid(), SIGCONT);
  const std::chrono::seconds patience = outcome == Outcome::kComplete ? 60s : 5s;
  pollfd answer = {.fd = child_.socket.get(), .events = POLLIN, .revents = 0};
  const bool stuck = poll(&answer, 1, static_cast<int>(patience / 1ms)) == 0;
  if (stuck) kill(pid(), SIGKILL);
  int wait_status = 0;
  waitpid(pid(), &wait_status, 0);
  if (!stuck) return ReadLastWords(wait_status);
  return absl::DeadlineExceededError(absl::StrCat("the fabric had not finished after ",
                                                  FormatTime(patience),
                                                  "; is --pcap or --result a full pipe?"));
}

absl::Status FabricProcess::ExplainDeath(int wait_status) {
  return ReadLastWords(wait_status).status();
}

absl::StatusOr<ServerSummary> FabricProcess::ReadLastWords(int wait_status) {
  LastWords words;
  if (recv(child_.socket.get(), &words, sizeof(words), MSG_DONTWAIT) == sizeof(words)) {
    if (words.error[0] != '\0') return absl::InternalError(words.error.data());
    return words.summary;
  }
  // The figures died with it, but whatever reads the result should still find one.
  WriteResult(options_, ReportOf(options_, Outcome::kInterrupted, Statistics())).IgnoreError();
  return absl::InternalError(absl::StrCat(
      "the fabric died (",
      WIFSIGNALED(wait_status) ? strsignal(WTERMSIG(wait_status))
                               : absl::StrCat("exit status ", WEXITSTATUS(wait_status)),
      "); its programs get IBV_EVENT_DEVICE_FATAL"));
}

}  // namespace fauxnic
