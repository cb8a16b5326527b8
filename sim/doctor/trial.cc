#include "sim/doctor/trial.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "sim/launcher/launcher.h"
#include "sim/launcher/processes.h"
#include "verbs_shim/channel/protocol.h"

namespace fauxnic::doctor {
namespace {

[[noreturn]] void BecomeRun(std::vector<std::string> words, int output) {
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  // It may be meant for a fabric with more hosts.
  unsetenv(channel::kHostVariable);
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  execv("/proc/self/exe", arguments.data());
  Say(absl::StrCat("cannot start itself: ", std::strerror(errno)));
  _exit(exit_status::kFailed);
}

// A run that outlasts its own timeout is killed.
std::vector<std::string> LinesFrom(const Child& run) {
  constexpr int kPatienceMs = 60'000;
  std::string text;
  std::array<char, 1 << 16> packet{};
  for (pollfd output = {.fd = run.socket.get(), .events = POLLIN, .revents = 0};;) {
    if (poll(&output, 1, kPatienceMs) == 0) {
      kill(run.pid, SIGKILL);
      break;
    }
    const ssize_t size = read(output.fd, packet.data(), packet.size());
    if (size <= 0) break;
    text.append(packet.data(), size);
  }
  std::vector<std::string> lines;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    lines.emplace_back(absl::StripPrefix(line, "fauxnic: "));
  }
  return lines;
}

}  // namespace

Trial Try(const std::string& probe, const std::string& task,
          const std::vector<std::string>& options) {
  std::vector<std::string> words = {"fauxnic", "run", "--hosts", "2", "--timeout", "30s"};
  words.insert(words.end(), options.begin(), options.end());
  words.insert(words.end(), {"--", probe, task});
  // If it were ignored, there would be no exit status to collect.
  (void)std::signal(SIGCHLD, SIG_DFL);
  const absl::StatusOr<Child> run = Fork([&](int socket) { BecomeRun(words, socket); });
  if (!run.ok()) return {.said = {std::string(run.status().message())}};

  Trial trial = {.said = LinesFrom(*run)};
  int wait_status = 0;
  trial.passed = waitpid(run->pid, &wait_status, 0) == run->pid && wait_status == 0;
  if (WIFSIGNALED(wait_status)) {
    trial.said.push_back(absl::StrCat("it was killed: ", strsignal(WTERMSIG(wait_status))));
  } else if (!trial.passed && trial.said.empty()) {
    trial.said.push_back(absl::StrCat("it exited with status ", WEXITSTATUS(wait_status)));
  }
  return trial;
}

}  // namespace fauxnic::doctor
