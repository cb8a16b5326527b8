#include "sim/sweep/errand.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>
#include <string>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"

namespace fauxnic {
namespace {

// The child's last word starts with one of these. An exit status wouldn't do, since a plug-in may
// call exit(0).
constexpr char kReturned = '+';
constexpr char kFailed = '-';
constexpr int kOutOfMemory = 112;  // An exit status.

// An exception must not unwind into the copy of the parent's stack.
absl::StatusOr<std::string> Contain(const Errand::Work& work) try {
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

absl::StatusOr<Errand> Errand::Start(const Work& work) {
  const auto body = [&](int socket) {
    (void)std::signal(SIGTERM, SIG_DFL);
    // Unwinding from std::bad_alloc would take memory too.
    std::set_new_handler([] { _exit(kOutOfMemory); });
    const absl::StatusOr<std::string> answer = Contain(work);
    const std::string word =
        answer.ok() ? kReturned + *answer : kFailed + std::string(answer.status().message());
    (void)std::fflush(nullptr);
    send(socket, word.data(), word.size(), MSG_NOSIGNAL);
  };
  FAUXNIC_ASSIGN_OR_RETURN(Subprocess process, Subprocess::Start(body));
  return Errand(std::move(process));
}

absl::StatusOr<std::string> Errand::Finish() {
  const ssize_t size = TEMP_FAILURE_RETRY(recv(fd(), nullptr, 0, MSG_PEEK | MSG_TRUNC));
  std::string word(std::max<ssize_t>(size, 0), '\0');
  const bool answered = size > 0 && recv(fd(), word.data(), word.size(), 0) == size;
  const int wait_status = process_.Reap();
  if (!answered) return absl::AbortedError(Describe(wait_status));
  if (word.front() == kFailed) return absl::AbortedError(word.substr(1));
  return word.substr(1);
}

}  // namespace fauxnic
