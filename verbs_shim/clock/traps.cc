#include "verbs_shim/clock/traps.h"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <x86intrin.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "verbs_shim/channel/counter_trap.h"
#include "verbs_shim/clock/kernel.h"
#include "verbs_shim/clock/page.h"
#include "verbs_shim/clock/spin_detector.h"
#include "verbs_shim/clock/thread_time.h"
#include "verbs_shim/clock/timeout.h"

// libc's own, which sanitizers don't intercept to put off a signal.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __sigaction(int signal, const struct sigaction* action, struct sigaction* old);
// Null unless the program has ThreadSanitizer.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" __attribute__((weak, visibility("default"))) void __tsan_init();

namespace fauxnic::clock {
namespace {

using channel::ThreadState;

constexpr std::array kOurSignals = {SIGSEGV, SIGTRAP, channel::kSummons};

constinit std::array<struct sigaction, kOurSignals.size()> programs_actions{};
// Valgrind runs `rdtsc` itself, and has no trap flag.
constinit bool under_valgrind = false;

struct sigaction& ProgramsAction(int signal) {
  return programs_actions[std::ranges::find(kOurSignals, signal) - kOurSignals.begin()];
}

// libc reads the real clocks through the vDSO, for purposes of its own.
uint64_t CounterFor(uint64_t instruction) {
  constexpr uint64_t kLargestVdso = 4 << 12;
  if (instruction - getauxval(AT_SYSINFO_EHDR) < kLargestVdso) {
    const UntrappedCounter untrapped;
    return __rdtsc();
  }
  return Page()->counter_lead + ReadClock(CLOCK_MONOTONIC);
}

bool AnswerSummons(ucontext_t& context) {
  ThreadTime* const thread = ThreadTime::IfJoined();
  if (thread == nullptr) return false;
  if (thread->Change(ThreadState::kProbed,
                     under_valgrind ? ThreadState::kRunning : ThreadState::kStepped)) {
    if (!under_valgrind) BeginStepping(*thread, context);
    return true;
  }
  if (!thread->Change(ThreadState::kExpired, ThreadState::kRunning)) return false;
  Timeout::AnswerSummons(*thread);
  return true;
}

void PassOn(int signal, siginfo_t* cause, void* context) {
  struct sigaction& stored = ProgramsAction(signal);
  const struct sigaction action = stored;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    const bool was_sent = cause->si_code <= 0;
    if (signal == channel::kSummons || (action.sa_handler == SIG_IGN && was_sent)) return;
    const struct sigaction fatal{};
    __sigaction(signal, &fatal, nullptr);
    // A fault comes again by itself, and then leaves its own address in the core.
    if (was_sent || signal != SIGSEGV) (void)raise(signal);
    return;
  }
  if ((action.sa_flags & SA_RESETHAND) != 0) stored = {};
  const sigset_t blocked = WithoutOurSignals(action.sa_mask);
  Kernel(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, 0, _NSIG / 8);
  if ((action.sa_flags & SA_SIGINFO) != 0) return action.sa_sigaction(signal, cause, context);
  action.sa_handler(signal);
}

void OnSignal(int signal, siginfo_t* cause, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  const bool ours = signal == SIGSEGV   ? EmulateCounter(*cause, context, CounterFor)
                    : signal == SIGTRAP ? cause->si_code == TRAP_TRACE && TakeStep(context)
                                        : AnswerSummons(context);
  if (!ours) PassOn(signal, cause, raw_context);
}

// Returns what was there. A handler for a stack's overflow needs its own stack.
struct sigaction Install(int signal) {
  struct sigaction ours{};
  ours.sa_sigaction = OnSignal;
  ours.sa_flags =
      SA_SIGINFO | SA_NODEFER | SA_RESTART | (ProgramsAction(signal).sa_flags & SA_ONSTACK);
  struct sigaction before{};
  __sigaction(signal, &ours, &before);
  return before;
}

}  // namespace

void TakeSignals() {
  const char* const preloaded = std::getenv("LD_PRELOAD");
  under_valgrind = preloaded != nullptr && std::strstr(preloaded, "vgpreload_") != nullptr;
  for (const int signal : kOurSignals) {
    const struct sigaction before = Install(signal);
    if (before.sa_sigaction != OnSignal) ExchangeProgramsAction(signal, &before, nullptr);
  }
  UnblockOurSignals();
}

void UnblockOurSignals() {
  uint64_t set = 0;
  for (const int signal : kOurSignals) set |= uint64_t{1} << (signal - 1);
  Kernel(SYS_rt_sigprocmask, SIG_UNBLOCK, &set, 0, sizeof(set));
}

bool IsOurs(int signal) { return std::ranges::count(kOurSignals, signal) > 0 && Page() != nullptr; }

sigset_t WithoutOurSignals(sigset_t set) {
  for (const int signal : kOurSignals) {
    if (IsOurs(signal)) sigdelset(&set, signal);
  }
  return set;
}

void ExchangeProgramsAction(int signal, const struct sigaction* action, struct sigaction* old) {
  const struct sigaction before = ProgramsAction(signal);
  if (action != nullptr) {
    ProgramsAction(signal) = *action;
    Install(signal);
  }
  if (old != nullptr) *old = before;
}

// ThreadSanitizer reads the counter with every signal blocked, where a trap would be fatal.
void TrapCounter() {
  if (!under_valgrind && &__tsan_init == nullptr) Kernel(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
}

UntrappedCounter::UntrappedCounter() {
  Kernel(SYS_prctl, PR_GET_TSC, &mode_before_);
  if (mode_before_ == PR_TSC_SIGSEGV) Kernel(SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE);
}

UntrappedCounter::~UntrappedCounter() {
  if (mode_before_ == PR_TSC_SIGSEGV) Kernel(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
}

}  // namespace fauxnic::clock
