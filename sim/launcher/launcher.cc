#include "sim/launcher/launcher.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

#include "sim/launcher/keeper.h"
#include "sim/launcher/processes.h"

namespace fauxnic {
namespace {

// A terminal signals the command too, except that a hangup may go to the session's leader alone.
bool ShouldForward(const siginfo_t& signal) {
  if (signal.si_code == SI_KERNEL) return signal.si_signo == SIGHUP;
  return signal.si_pid != getpid();
}

void RelaySignalsUntilItEnds(pid_t keeper, const Signals& signals) {
  while (waitpid(keeper, nullptr, WNOHANG) == 0) {
    siginfo_t signal{};
    if (sigwaitinfo(&signals.handled(), &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    if (ShouldForward(signal)) kill(keeper, signal.si_signo);
  }
}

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

}  // namespace

void Say(std::string_view message) { std::cerr << "fauxnic: " + std::string(message) + "\n"; }

int Launch(const RunOptions& options) {
  const Signals signals;
  AdoptOrphans();
  const pid_t launcher = getpid();
  const absl::StatusOr<Child> keeper = Fork([&](int socket) {
    const int wait_status = Keep(options, signals, {.pid = launcher, .socket = socket});
    send(socket, &wait_status, sizeof(wait_status), MSG_NOSIGNAL);
  });
  if (!keeper.ok()) {
    Say(std::string(keeper.status().message()));
    return exit_status::kFailed;
  }

  RelaySignalsUntilItEnds(keeper->pid, signals);
  int wait_status = 0;
  if (recv(keeper->socket.get(), &wait_status, sizeof(wait_status), MSG_DONTWAIT) > 0) {
    return EndLike(wait_status);
  }
  Say("its supervising process was killed; ending the command");
  EndDescendants({.patience = kTimeToNoticeFailure});
  return exit_status::kFailed;
}

}  // namespace fauxnic
