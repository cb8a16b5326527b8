#include "sim/launcher/processes.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace fauxnic {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

std::multimap<pid_t, pid_t> ChildrenByParent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
    // "pid (name) state parent ...", where the name may hold anything.
    std::ostringstream content;
    content << std::ifstream(entry.path() / "stat").rdbuf();
    const std::string line = content.str();
    pid_t pid = 0;
    pid_t parent = 0;
    char state = 0;
    if (std::istringstream(entry.path().filename()) >> pid &&
        std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent) {
      children.emplace(parent, pid);
    }
  }
  return children;
}

// Reaps those that have ended.
std::vector<pid_t> Descendants(pid_t spared) {
  const std::multimap<pid_t, pid_t> children = ChildrenByParent();
  std::vector<pid_t> family = {getpid()};
  for (size_t i = 0; i < family.size(); ++i) {
    for (auto [child, end] = children.equal_range(family[i]); child != end; ++child) {
      if (child->second != spared) family.push_back(child->second);
    }
  }
  family.erase(family.begin());
  for (const pid_t pid : family) waitpid(pid, nullptr, WNOHANG);
  return family;
}

// Sends `signal` again and again, to catch children that are born meanwhile.
void AwaitDescendants(std::chrono::milliseconds patience, pid_t spared, int signal = 0) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (std::chrono::steady_clock::now() < deadline) {
    const std::vector<pid_t> left = Descendants(spared);
    if (left.empty()) return;
    for (const pid_t pid : left) kill(pid, signal);
    std::this_thread::sleep_for(10ms);
  }
}

absl::Status CannotFork() {
  return absl::ResourceExhaustedError(std::string("cannot start a process: ") +
                                      std::strerror(errno));
}

}  // namespace

Signals::Signals() {
  sigfillset(&handled_);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
    sigdelset(&handled_, signal);
  }
  sigprocmask(SIG_BLOCK, &handled_, &mask_before_);
  // If SIGCHLD were ignored, there would be no exit status to collect.
  const struct sigaction by_default{};
  sigaction(SIGCHLD, &by_default, &child_action_before_);
}

void Signals::Restore() const {
  sigaction(SIGCHLD, &child_action_before_, nullptr);
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

absl::StatusOr<Child> Fork(const std::function<void(int socket)>& body) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return CannotFork();
  Child child{.socket = UniqueFd(ends[0])};
  const UniqueFd theirs(ends[1]);
  child.pid = fork();
  if (child.pid < 0) return CannotFork();
  if (child.pid > 0) return child;
  child.socket.Reset();
  body(theirs.get());
  _exit(0);
}

std::vector<char*> ArgvOf(const std::vector<std::string>& words) {
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = const_cast<char*>(words[i].c_str());
  return argv;
}

void ReserveStandardStreams() {
  UniqueFd nothing;
  do {
    nothing.Release();
    nothing.Reset(open("/dev/null", O_RDWR | O_CLOEXEC));
  } while (nothing && nothing.get() <= STDERR_FILENO);
}

void LeaveInputAndOutput() {
  const UniqueFd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!nothing) return;
  dup2(nothing.get(), STDIN_FILENO);
  dup2(nothing.get(), STDOUT_FILENO);
}

void AdoptOrphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

absl::Status CheckProcIsOurs() {
  std::error_code error;
  if (std::filesystem::read_symlink("/proc/self", error) == std::to_string(getpid())) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError("/proc is not that of this pid namespace");
}

void EndDescendants(const Termination& how) {
  AwaitDescendants(how.patience, how.spared);
  for (const pid_t pid : Descendants(how.spared)) {
    kill(pid, SIGTERM);
    kill(pid, SIGCONT);
  }
  AwaitDescendants(2s, how.spared);
  // Bounded, because a setuid descendant may be beyond our reach.
  AwaitDescendants(10s, how.spared, SIGKILL);
}

}  // namespace fauxnic
