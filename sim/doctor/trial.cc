#include "sim/doctor/trial.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "sim/launcher/launcher.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"
#include "sim/launcher/subprocess.h"
#include "verbs_shim/channel/protocol.h"

namespace fauxnic::doctor {
namespace {

[[noreturn]] void BecomeRun(const std::vector<std::string>& words, int output) {
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  // It may be meant for a fabric with more hosts.
  unsetenv(channel::kHostVariable);
  const std::vector<char*> argv = ArgvOf(words);
  execv("/proc/self/exe", argv.data());
  Say(absl::StrCat("cannot start itself: ", std::strerror(errno)));
  _exit(exit_status::kFailed);
}

// A run that outlasts its own timeout is killed.
std::vector<std::string> LinesFrom(const Subprocess& run) {
  std::string text;
  std::array<char, 1 << 16> packet{};
  while (run.AwaitOrKill(60s)) {
    const ssize_t size = read(run.fd(), packet.data(), packet.size());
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
  absl::StatusOr<Subprocess> run = Subprocess::Start([&](int socket) { BecomeRun(words, socket); });
  if (!run.ok()) return {.said = {std::string(run.status().message())}};

  Trial trial = {.said = LinesFrom(*run)};
  const int wait_status = run->Reap();
  trial.passed = wait_status == 0;
  if (WIFSIGNALED(wait_status)) {
    trial.said.push_back(absl::StrCat("it was killed: ", strsignal(WTERMSIG(wait_status))));
  } else if (!trial.passed && trial.said.empty()) {
    trial.said.push_back(absl::StrCat("it exited with status ", WEXITSTATUS(wait_status)));
  }
  return trial;
}

}  // namespace fauxnic::doctor
