#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

// Blocks the signals that are passed on to the command, and SIGCHLD, so that they can be waited
// for. Job control and faults keep their usual effect.
class Signals {
 public:
  Signals();

  const sigset_t& handled() const { return handled_; }

  // In a child: back to what this process started with.
  void Restore() const;

 private:
  sigset_t handled_{};
  sigset_t mask_before_{};
  struct sigaction child_action_before_{};
};

struct Child {
  pid_t pid = 0;
  UniqueFd socket;  // Reaches its end when the child ends or execs.
};

// Runs `body` in a child process, with the other end of the socket.
absl::StatusOr<Child> Fork(const std::function<void(int socket)>& body);

// What the exec functions take. It points into `words`.
std::vector<char*> ArgvOf(const std::vector<std::string>& words);

// Keeps our own files from being opened as a standard stream that the caller has closed. The
// command still finds it closed.
void ReserveStandardStreams();

// Lets go of standard input and output, so that their other ends notice when the command does.
void LeaveInputAndOutput();

// Makes this process the parent of any descendant that loses its own, so that none escapes.
void AdoptOrphans();

// Processes are found through /proc, which is no use if it has another namespace's ids.
absl::Status CheckProcIsOurs();

struct Termination {
  std::chrono::milliseconds patience{};  // How long they may take to end by themselves.
  pid_t spared = 0;
};

// SIGTERM, and SIGKILL two seconds later. It reaps them all.
void EndDescendants(const Termination& how);

}  // namespace fauxnic
