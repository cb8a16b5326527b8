// Keeps the program from replacing, blocking or taking the signals of traps.h.

#include <sys/signalfd.h>

#include <csignal>

#include "verbs_shim/clock/thread_time.h"
#include "verbs_shim/clock/traps.h"
#include "verbs_shim/hook/next_symbol.h"

namespace fauxnic::clock {
namespace {

int ChangeMask(auto real, int how, const sigset_t* set, sigset_t* old) {
  if (set == nullptr || how == SIG_UNBLOCK) return real(how, set, old);
  const sigset_t blocked = WithoutOurSignals(*set);
  return real(how, &blocked, old);
}

sighandler_t SetHandler(auto real, int number, sighandler_t handler, int flags) {
  if (!IsOurs(number)) return real(number, handler);
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  ExchangeProgramsAction(number, &action, &action);
  return action.sa_handler;
}

}  // namespace
}  // namespace fauxnic::clock

// The names and signatures below are libc's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
using namespace fauxnic::clock;
#pragma GCC visibility push(default)
extern "C" {

int sigaction(int number, const struct sigaction* action, struct sigaction* old) noexcept {
  if (IsOurs(number)) {
    ExchangeProgramsAction(number, action, old);
    return 0;
  }
  if (action == nullptr) return FAUXNIC_NEXT(sigaction)(number, nullptr, old);
  struct sigaction allowed = *action;
  allowed.sa_mask = WithoutOurSignals(action->sa_mask);
  return FAUXNIC_NEXT(sigaction)(number, &allowed, old);
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  return SetHandler(FAUXNIC_NEXT(signal), number, handler, SA_RESTART);
}

// What `signal` means in strict ISO C.
sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return SetHandler(FAUXNIC_NEXT(__sysv_signal), number, handler, static_cast<int>(SA_RESETHAND));
}

int sigprocmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  return ChangeMask(FAUXNIC_NEXT(sigprocmask), how, set, old);
}

int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  return ChangeMask(FAUXNIC_NEXT(pthread_sigmask), how, set, old);
}

int sigsuspend(const sigset_t* set) {
  const sigset_t blocked = WithoutOurSignals(*set);
  return Unprobed([&] { return FAUXNIC_NEXT(sigsuspend)(&blocked); });
}

int sigwait(const sigset_t* set, int* number) {
  const sigset_t wanted = WithoutOurSignals(*set);
  return FAUXNIC_NEXT(sigwait)(&wanted, number);
}

int signalfd(int fd, const sigset_t* set, int flags) noexcept {
  const sigset_t wanted = WithoutOurSignals(*set);
  return FAUXNIC_NEXT(signalfd)(fd, &wanted, flags);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
