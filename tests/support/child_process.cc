#include "tests/support/child_process.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <utility>

namespace fauxnic::test {

bool ChildProcess::Fork() {
  std::array<int, 2> ends{};
  Require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0, "socketpair");
  pid_ = fork();
  Require(pid_ >= 0, "fork");
  const bool child = pid_ == 0;
  if (child) prctl(PR_SET_PDEATHSIG, SIGKILL);
  socket_ = ends[child ? 1 : 0];
  close(ends[child ? 0 : 1]);
  return child;
}

ChildProcess::~ChildProcess() {
  if (pid_ > 0) {
    Signal(SIGKILL);
    Wait();
  }
  close(socket_);
}

void ChildProcess::Exit(const char* failure) {
  if (failure != nullptr) std::cerr << "child: " << failure << '\n';
  _exit(failure != nullptr ? 1 : 0);
}

void ChildProcess::Exchange(std::span<const std::byte> ours, std::span<std::byte> theirs) const {
  Require(send(socket_, ours.data(), ours.size(), MSG_NOSIGNAL) > 0 &&
              std::cmp_equal(recv(socket_, theirs.data(), theirs.size(), 0), theirs.size()),
          "talking to the other process");
}

void ChildProcess::Connect(Peer& peer) {
  peer.Connect(Exchange(peer.card()));
  Meet();
}

void ChildProcess::Signal(int signal) const { kill(pid_, signal); }

int ChildProcess::Wait() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

}  // namespace fauxnic::test
