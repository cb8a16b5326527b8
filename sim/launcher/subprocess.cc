#include "sim/launcher/subprocess.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "core/status_macros.h"

namespace fauxnic {

absl::StatusOr<Subprocess> Subprocess::Start(const std::function<void(int socket)>& body) {
  // If it were ignored, there would be no exit status to collect.
  (void)std::signal(SIGCHLD, SIG_DFL);
  (void)std::fflush(nullptr);
  const pid_t parent = getpid();
  const auto tethered = [&](int socket) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(EXIT_FAILURE);
    body(socket);
  };
  FAUXNIC_ASSIGN_OR_RETURN(Child child, Fork(tethered));
  return Subprocess(std::move(child));
}

Subprocess::~Subprocess() {
  if (child_.pid == 0) return;
  kill(child_.pid, SIGKILL);
  Reap();
}

bool Subprocess::AwaitOrKill(std::chrono::milliseconds patience) const {
  pollfd readable = {.fd = fd(), .events = POLLIN, .revents = 0};
  if (poll(&readable, 1, static_cast<int>(patience.count())) != 0) return true;
  kill(child_.pid, SIGKILL);
  return false;
}

int Subprocess::Reap() {
  int wait_status = 0;
  const pid_t pid = std::exchange(child_.pid, 0);
  TEMP_FAILURE_RETRY(waitpid(pid, &wait_status, 0));
  return wait_status;
}

}  // namespace fauxnic
