#pragma once

#include <array>
#include <csignal>

namespace fauxnic {

// While it lasts, SIGINT and SIGTERM are only noted. A second does no more than the first, so that
// what is then written is never cut short.
class Interruptions {
 public:
  Interruptions();
  ~Interruptions();
  Interruptions(const Interruptions&) = delete;
  Interruptions& operator=(const Interruptions&) = delete;

  static bool came();

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM};

  std::array<struct sigaction, kSignals.size()> actions_before_{};
};

}  // namespace fauxnic
