#include "sim/tlm/model_thread.h"

#include <algorithm>

namespace fauxnic::systemc {
namespace {

// The platform's DMA targets run on this stack too.
constexpr int kStackSize = 1 << 20;

}  // namespace

ModelThread::ModelThread(EventQueue& events, const sc_core::sc_time& run_ahead)
    : events_(events), run_ahead_ps_(run_ahead.value()) {
  sc_core::sc_spawn_options options;
  options.set_stack_size(kStackSize);
  sc_core::sc_spawn([this] { Run(); }, "model", &options);
}

// The model can be past `at` only if sc_start returned while it was ahead.
void ModelThread::Submit(Time at, Source source, std::function<void()> input) {
  at = std::max(at, events_.now());
  inputs_.emplace(std::pair(at, source), std::move(input));
  wake_.notify(ToSystemC(at - KernelTime()));
}

void ModelThread::AwaitKernel() const {
  if (events_.now() > KernelTime()) sc_core::wait(ToSystemC(events_.now() - KernelTime()));
}

void ModelThread::Run() {
  while (true) {
    const Time next = NextTime();
    if (!MayRun(next)) {
      SleepUntil(next);
      continue;
    }
    events_.RunUntil(next);
    if (!inputs_.empty() && inputs_.begin()->first.first <= next) {
      inputs_.extract(inputs_.begin()).mapped()();
    }
  }
}

Time ModelThread::NextTime() const {
  return std::min(events_.next_time(), inputs_.empty() ? kNever : inputs_.begin()->first.first);
}

// The kernel doesn't tell when sc_start will return, which is why the user gives a bound.
bool ModelThread::MayRun(Time time) const {
  const Time now = KernelTime();
  if (time <= now) return true;
  return run_ahead_ps_ > 0 && time != kNever &&
         time.count() / run_ahead_ps_ == now.count() / run_ahead_ps_ &&
         ToSystemC(time - now) < sc_core::sc_time_to_pending_activity();
}

void ModelThread::SleepUntil(Time time) {
  if (time != kNever) {
    wake_.notify(ToSystemC(time - KernelTime()));
  } else if (events_.now() > KernelTime()) {
    // A simulation that runs dry must end when it would in lock-step.
    wake_.notify(ToSystemC(events_.now() - KernelTime()));
  }
  sc_core::wait(wake_);
  // Processes that wake at the same instant go first, whichever the kernel happened to pick.
  if (sc_core::sc_pending_activity_at_current_time()) sc_core::wait(sc_core::SC_ZERO_TIME);
}

}  // namespace fauxnic::systemc
