#include "sim/launcher/launcher.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "sim/launcher/keeper.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"
#include "verbs_shim/channel/virtual_clock.h"

namespace fauxnic {
namespace {

void RelaySignalsUntilItEnds(const Child& keeper, const Signals& signals) {
  while (waitpid(keeper.pid, nullptr, WNOHANG) == 0) {
    siginfo_t signal{};
    if (sigwaitinfo(&signals.handled(), &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    const RelayedSignal relayed = {.number = signal.si_signo, .sender = signal.si_pid};
    send(keeper.socket.get(), &relayed, sizeof(relayed), MSG_NOSIGNAL | MSG_DONTWAIT);
  }
}

// The keeper may have left a signal unread, which makes the first read an error.
std::optional<int> ReadWaitStatus(const Child& keeper) {
  int wait_status = 0;
  ssize_t length = 0;
  do {
    length = recv(keeper.socket.get(), &wait_status, sizeof(wait_status), MSG_DONTWAIT);
  } while (length < 0 && errno == ECONNRESET);
  return length > 0 ? std::optional(wait_status) : std::nullopt;
}

}  // namespace

int EndLike(int wait_status) {
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  const int signal = WTERMSIG(wait_status);
  prctl(PR_SET_DUMPABLE, 0);  // A core of ours could replace the command's.
  sigset_t just_this;
  sigemptyset(&just_this);
  sigaddset(&just_this, signal);
  (void)std::signal(signal, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &just_this, nullptr);
  (void)raise(signal);
  return 128 + signal;
}

absl::Status CheckInRealTime() {
  if (channel::VirtualClock::Get() == nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "this can't be done within a run on the virtual clock; to record one, give it --record");
}

int Launch(const RunOptions& options) {
  const Signals signals;
  AdoptOrphans();
  const absl::StatusOr<Child> keeper = Fork([&](int socket) {
    const int wait_status = Keep(options, signals, socket);
    send(socket, &wait_status, sizeof(wait_status), MSG_NOSIGNAL);
  });
  if (!keeper.ok()) {
    SayWhy(keeper.status());
    return exit_status::kFailed;
  }

  LeaveInputAndOutput();
  RelaySignalsUntilItEnds(*keeper, signals);
  if (const std::optional<int> wait_status = ReadWaitStatus(*keeper)) return EndLike(*wait_status);
  Say("its supervising process was killed; ending the command");
  EndDescendants({.patience = kTimeToNoticeFailure});
  return exit_status::kFailed;
}

}  // namespace fauxnic
