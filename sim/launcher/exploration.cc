#include "sim/launcher/exploration.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "sim/launcher/launcher.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"

namespace fauxnic {
namespace {

// As a shell reads it back.
void AppendQuoted(std::string* line, const std::string& word) {
  const bool plain = !word.empty() && std::ranges::all_of(word, [](char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("_-+=/.,:@%").find(letter) != std::string_view::npos;
  });
  *line += plain ? word : absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

// Returns its wait status, and notes any signal that asks for the end.
int AwaitRun(pid_t run, const Signals& signals, int& interruption) {
  int wait_status = 0;
  while (waitpid(run, &wait_status, WNOHANG) == 0) {
    siginfo_t signal{};
    if (sigwaitinfo(&signals.handled(), &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    if (signal.si_signo == SIGINT || signal.si_signo == SIGTERM) interruption = signal.si_signo;
    // The terminal has told the whole group.
    if (signal.si_code != SI_KERNEL) kill(run, signal.si_signo);
  }
  return wait_status;
}

}  // namespace

int Explore(const Exploration& exploration) {
  const Signals signals;
  for (uint64_t done = 0; done < exploration.seeds; ++done) {
    const uint64_t seed = exploration.first_seed + done;
    const absl::StatusOr<Child> run = Fork([&](int /*socket*/) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      signals.Restore();
      _exit(exploration.run(seed));
    });
    if (!run.ok()) {
      SayWhy(run.status());
      return exit_status::kFailed;
    }
    int interruption = 0;
    const int wait_status = AwaitRun(run->pid, signals, interruption);
    if (wait_status == 0 && interruption == 0) continue;
    const bool never_ran = done == 0 && WIFEXITED(wait_status) &&
                           WEXITSTATUS(wait_status) >= exit_status::kFailed &&
                           WEXITSTATUS(wait_status) <= exit_status::kNotFound;
    if (!never_ran) {
      Say(absl::StrCat("--explore: seed ", seed, interruption != 0 ? " was interrupted" : " failed",
                       ", after ", done, " that passed; to repeat it:\n  ",
                       absl::StrJoin(exploration.command_to_repeat(seed), " ", AppendQuoted)));
    }
    return EndLike(wait_status != 0 ? wait_status : W_EXITCODE(0, interruption));
  }
  Say(absl::StrCat("--explore: ", exploration.seeds, exploration.seeds == 1 ? " seed" : " seeds",
                   " passed"));
  return 0;
}

}  // namespace fauxnic
