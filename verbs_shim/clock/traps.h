#pragma once

#include <csignal>

// The three signals that the library needs: SIGSEGV for `rdtsc`, the fabric's summons, and SIGTRAP
// for stepping. The program's own handlers get those that aren't ours, and it can't block them.
namespace fauxnic::clock {

// It may be called again, if a handler may have been replaced behind libc's back.
void TakeSignals();
void UnblockOurSignals();

bool IsOurs(int signal);
sigset_t WithoutOurSignals(sigset_t set);
// As sigaction, for one of ours.
void ExchangeProgramsAction(int signal, const struct sigaction* action, struct sigaction* old);

// Makes `rdtsc` trap in this thread, and in those that it starts.
void TrapCounter();

// A new program's loader reads the counter before it has a handler, so the trap is lifted for that.
class UntrappedCounter {
 public:
  UntrappedCounter();
  ~UntrappedCounter();
  UntrappedCounter(const UntrappedCounter&) = delete;
  UntrappedCounter& operator=(const UntrappedCounter&) = delete;

 private:
  int mode_before_ = 0;
};

}  // namespace fauxnic::clock
