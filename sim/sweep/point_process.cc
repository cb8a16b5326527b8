#include "sim/sweep/point_process.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>
#include <string>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"

namespace fauxnic {
namespace {

// The child's last word is this and its error, if any. An exit status wouldn't do, since a plug-in
// may call exit(0).
constexpr char kEnded = '.';
constexpr size_t kLongestMessage = 4096;
constexpr int kOutOfMemory = 112;  // An exit status.

// An exception must not unwind into the copy of the parent's stack.
absl::Status Contain(const std::function<absl::Status()>& work) try {
  return work();
} catch (const std::exception& error) {
  return absl::AbortedError(absl::StrCat("it threw an exception: ", error.what()));
} catch (...) {
  return absl::AbortedError("it threw an exception");
}

std::string Describe(int wait_status) {
  if (WIFEXITED(wait_status)) {
    if (WEXITSTATUS(wait_status) == kOutOfMemory) return "it ran out of memory";
    return absl::StrCat("it exited early, with status ", WEXITSTATUS(wait_status));
  }
  const int signal = WTERMSIG(wait_status);
  const char* const name = sigabbrev_np(signal);
  return absl::StrCat("it was ended by ",
                      name != nullptr ? absl::StrCat("SIG", name) : absl::StrCat("signal ", signal),
                      signal == SIGKILL ? "; if memory ran out, try fewer --jobs" : "");
}

}  // namespace

absl::StatusOr<std::unique_ptr<PointProcess>> PointProcess::Start(
    const std::function<absl::Status()>& work) {
  // If it were ignored, there would be no exit status to collect.
  (void)std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const auto body = [&](int socket) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) return;
    (void)std::signal(SIGTERM, SIG_DFL);
    // Unwinding from std::bad_alloc would take memory too.
    std::set_new_handler([] { _exit(kOutOfMemory); });
    const std::string word = kEnded + std::string(Contain(work).message());
    (void)std::fflush(nullptr);
    send(socket, word.data(), std::min(word.size(), kLongestMessage), MSG_NOSIGNAL);
  };
  (void)std::fflush(nullptr);
  FAUXNIC_ASSIGN_OR_RETURN(Child child, Fork(body));
  return std::unique_ptr<PointProcess>(new PointProcess(std::move(child)));
}

PointProcess::~PointProcess() {
  if (child_.pid == 0) return;
  kill(child_.pid, SIGKILL);
  Reap();
}

int PointProcess::Reap() {
  int wait_status = 0;
  const pid_t pid = std::exchange(child_.pid, 0);
  TEMP_FAILURE_RETRY(waitpid(pid, &wait_status, 0));
  return wait_status;
}

absl::Status PointProcess::Finish() {
  std::array<char, kLongestMessage> word;
  const ssize_t size = TEMP_FAILURE_RETRY(recv(fd(), word.data(), word.size(), 0));
  const int wait_status = Reap();
  if (size <= 0) return absl::AbortedError(Describe(wait_status));
  return size == 1 ? absl::OkStatus() : absl::AbortedError(std::string(&word[1], size - 1));
}

}  // namespace fauxnic
