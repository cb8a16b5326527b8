#include "sim/live/trapped_counter.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <x86intrin.h>

#include <csignal>

#include "verbs_shim/channel/counter_trap.h"
#include "verbs_shim/channel/monotonic_clock.h"

namespace fauxnic {
namespace {

struct sigaction action_before;

uint64_t ReadRealCounter(uint64_t /*instruction*/) {
  prctl(PR_SET_TSC, PR_TSC_ENABLE);
  const uint64_t count = __rdtsc();
  prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
  return count;
}

void OnFault(int signal, siginfo_t* cause, void* context) {
  if (EmulateCounter(*cause, *static_cast<ucontext_t*>(context), ReadRealCounter)) return;
  // A real fault comes again by itself.
  prctl(PR_SET_TSC, PR_TSC_ENABLE);
  sigaction(signal, &action_before, nullptr);
  if (cause->si_code <= 0) (void)raise(signal);
}

}  // namespace

TrappedCounter::TrappedCounter() {
  struct sigaction action{};
  action.sa_sigaction = OnFault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &action_before);
  sigset_t fault;
  sigemptyset(&fault);
  sigaddset(&fault, SIGSEGV);
  sigprocmask(SIG_UNBLOCK, &fault, nullptr);
  prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
}

TrappedCounter::~TrappedCounter() {
  prctl(PR_SET_TSC, PR_TSC_ENABLE);
  sigaction(SIGSEGV, &action_before, nullptr);
}

int64_t NanosecondsFromKernel() {
  timespec now{};
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return NanosecondsOf(now);
}

}  // namespace fauxnic
