// The library's start and end in a process, and what it offers to fauxnic's other libraries.

#include <pthread.h>

#include "verbs_shim/channel/virtual_clock.h"
#include "verbs_shim/clock/page.h"
#include "verbs_shim/clock/thread_time.h"
#include "verbs_shim/clock/timers.h"
#include "verbs_shim/clock/traps.h"

namespace fauxnic::clock {
namespace {

constexpr int64_t kProgramStartPs = 1'000'000;

// The clock may end between any two calls, so each must do without it.
void WithCaller(auto action) {
  if (ThreadTime* const thread = ThreadTime::OfCaller()) action(*thread);
}

class CallersClock final : public channel::VirtualClock {
 public:
  const channel::HostCosts& costs() const override { return Page()->costs; }
  int64_t TimePs() const override {
    const ThreadTime* const thread = ThreadTime::OfCaller();
    return thread != nullptr ? thread->TimePs() : Page()->now_ps.load();
  }
  int64_t Stamp() override {
    ThreadTime* const thread = ThreadTime::OfCaller();
    return thread != nullptr ? thread->Stamp() : Page()->latest_stamp_ns.load();
  }
  void Spend(int64_t work_ps) override {
    WithCaller([&](ThreadTime& thread) { thread.Spend(work_ps); });
  }
  void TakeTurn(int64_t work_ps) override {
    WithCaller([&](ThreadTime& thread) { thread.TakeTurn(work_ps); });
  }
  void FindNothing(const void* source) override {
    WithCaller([&](ThreadTime& thread) { thread.FindNothing(source); });
  }
};

constinit CallersClock callers_clock;

// Whoever waits for the process mustn't find it in the future.
__attribute__((destructor)) void Settle() {
  WithCaller([](ThreadTime& thread) { thread.Settle(); });
}

void BecomeChild() {
  ThreadTime::Forget();
  if (Page() != nullptr) ForgetTimers();
}

// Taking a turn makes programs that are started together begin in a repeatable order.
void Begin() {
  TakeSignals();
  TrapCounter();
  callers_clock.TakeTurn(kProgramStartPs);
  MakeAlarmVirtual();
}

__attribute__((constructor)) void Load() {
  pthread_atfork(Settle, nullptr, BecomeChild);
  if (Page() != nullptr) Begin();
}

}  // namespace
}  // namespace fauxnic::clock

fauxnic::channel::VirtualClock* fauxnic_virtual_clock() {
  return fauxnic::clock::RunningPage() != nullptr ? &fauxnic::clock::callers_clock : nullptr;
}

int fauxnic_follow_clock(const char* path) {
  const int error = fauxnic::clock::Follow(path);
  if (error == 0) fauxnic::clock::Begin();
  return error;
}
