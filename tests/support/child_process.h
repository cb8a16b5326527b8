#pragma once

#include <cstddef>
#include <exception>
#include <span>

#include "tests/support/verbs_peer.h"

namespace fauxnic::test {

// A child process, joined to this one by a socket. It is killed if it is still running.
class ChildProcess {
 public:
  // `body` gets the child's end, and the child's exit status is 0 unless it throws.
  template <typename Body>
  explicit ChildProcess(Body body) {
    if (!Fork()) return;
    try {
      body(*this);
    } catch (const std::exception& error) {
      Exit(error.what());
    }
    Exit(nullptr);
  }
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  template <typename T>
  T Exchange(const T& ours) {
    T theirs{};
    Exchange(std::as_bytes(std::span(&ours, 1)), std::as_writable_bytes(std::span(&theirs, 1)));
    return theirs;
  }
  void Meet() { Exchange('.'); }
  void Connect(Peer& peer);

  void Signal(int signal) const;
  // Returns its wait status.
  int Wait();

 private:
  bool Fork();
  [[noreturn]] static void Exit(const char* failure);
  void Exchange(std::span<const std::byte> ours, std::span<std::byte> theirs) const;

  int pid_ = 0;
  int socket_ = -1;
};

}  // namespace fauxnic::test
