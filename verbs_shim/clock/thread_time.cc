#include "verbs_shim/clock/thread_time.h"

#include <linux/futex.h>

#include <algorithm>
#include <cstdlib>

#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/clock/kernel.h"
#include "verbs_shim/clock/page.h"
#include "verbs_shim/clock/traps.h"

namespace fauxnic::clock {
namespace {

using channel::ClockPage;
using channel::RaiseTo;
using channel::ThreadSlot;
using channel::ThreadState;

constexpr int64_t kNanosecond = 1000;
constexpr int64_t kMicrosecond = 1000 * kNanosecond;
constexpr int64_t kMillisecond = 1000 * kMicrosecond;

// A thread that is less far ahead needn't let the model catch up before it polls again.
constexpr int64_t kHarmlessLeadPs = 500 * kNanosecond;
// After so many rounds of empty polls, a thread has nothing else to do. Two make one whole round.
constexpr int kRoundsBeforeWaiting = 8;
constexpr int kRoundsBetweenWaits = 2;
// Calls that take no time could keep it still for ever. So whenever this many have taken less than
// a tenth of a toll, the thread pays one.
constexpr int kCallsBetweenTolls = 256;
constexpr int64_t kTollPs = 100 * kMicrosecond;
// Of real time. The next turn usually comes sooner than a sleeping processor wakes.
constexpr int64_t kYieldForNs = 200'000;
constexpr int kYieldsBetweenReadings = 4;

constinit thread_local ThreadTime caller;

// Threads share memory, so none may be shown less than another has been.
struct ProcessTimes {
  std::atomic<int64_t> shown_ps = 0;
  std::atomic<int64_t> stamp_ns = 0;
  std::atomic<const ClockPage*> page = nullptr;
};
constinit ProcessTimes process;

int64_t Yield() {
  Kernel(SYS_sched_yield);
  return RealNanoseconds();
}

void SummonFabric(ClockPage& page) {
  ++page.waits_begun;
  if (page.fabric_asleep.load() && page.fabric_asleep.exchange(false)) {
    Kernel(SYS_kill, page.fabric_pid.load(), channel::kSummons);
  }
}

// One with the thread's id is that of the program which it was before an exec.
ThreadSlot* TryToClaim(ClockPage& page, int32_t tid) {
  for (ThreadSlot& slot : page.used_slots()) {
    if (slot.tid.load() == tid) return &slot;
  }
  for (uint32_t i = 0; i < ClockPage::kMaxThreads; ++i) {
    if (int32_t none = 0; !page.slots[i].tid.compare_exchange_strong(none, tid)) continue;
    RaiseTo(page.slots_used, i + 1);
    return &page.slots[i];
  }
  return nullptr;
}

// The fabric frees the slots of threads that have ended, when it next looks.
ThreadSlot& Claim(ClockPage& page) {
  const auto tid = static_cast<int32_t>(Kernel(SYS_gettid));
  for (const int64_t start_ns = RealNanoseconds(); Yield() - start_ns < kNanosecondsInASecond;) {
    if (ThreadSlot* const slot = TryToClaim(page, tid)) return *slot;
    SummonFabric(page);
  }
  Complain("would pass the virtual clock's limit of 4,096 threads");
  std::abort();
}

}  // namespace

ThreadTime* ThreadTime::OfCaller() {
  ClockPage* const page = RunningPage();
  if (page == nullptr) return nullptr;
  if (caller.page_ != page) caller.Join(*page);
  return &caller;
}

ThreadTime* ThreadTime::IfJoined() { return caller.page_ != nullptr ? &caller : nullptr; }

void ThreadTime::Forget() { caller = {}; }

void ThreadTime::Join(ClockPage& page) {
  if (process.page.exchange(&page) != &page) process.shown_ps = process.stamp_ns = 0;
  // The thread may have been made with every signal blocked.
  UnblockOurSignals();
  ThreadSlot& slot = Claim(page);
  const char* const host = std::getenv(channel::kHostVariable);
  slot.pid = static_cast<int32_t>(Kernel(SYS_getpid));
  slot.host = 0;
  for (const char* digit = host; digit != nullptr && *digit != '\0'; ++digit) {
    slot.host = (slot.host * 10) + (*digit - '0');
  }
  slot.after_verbs = false;
  slot.has_spun = false;
  *this = {};
  slot_ = &slot;
  page_ = &page;
  slot.state = ThreadState::kRunning;
  NoteProgress();
}

int64_t ThreadTime::TimePs() const { return std::max(time_ps_, page_->now_ps.load()); }

// A long loop takes longer steps, and lets the model follow it less often.
int64_t ThreadTime::Read() {
  NoteCall(slot_->after_verbs.load(std::memory_order_relaxed) && spun_on_clock_ps_ == 0);
  const int64_t step_ps = std::clamp(spun_on_clock_ps_ / 64, kNanosecond, kMicrosecond);
  spun_on_clock_ps_ += step_ps;
  slot_->reads_clock = true;
  time_ps_ = std::max(TimePs(), process.shown_ps.load()) + step_ps;
  const bool spins = spun_on_clock_ps_ > kMicrosecond;
  const int64_t lead_ps = time_ps_ - page_->now_ps.load();
  if (lead_ps > (spins ? std::min(spun_on_clock_ps_ / 8, kMillisecond) : kMillisecond)) CatchUp();
  return RaiseTo(process.shown_ps, time_ps_);
}

int64_t ThreadTime::Stamp() {
  RaiseTo(process.stamp_ns,
          std::max(channel::StampAt(TimePs()) - 1, page_->shared_stamp_ns.load()));
  const int64_t stamp_ns = ++process.stamp_ns;
  RaiseTo(page_->latest_stamp_ns, stamp_ns);
  return stamp_ns;
}

void ThreadTime::Spend(int64_t work_ps) {
  NoteCall(true);
  time_ps_ = std::max(TimePs(), process.shown_ps.load()) + work_ps;
  NoteProgress();
}

void ThreadTime::TakeTurn(int64_t work_ps) {
  NoteCall(false);
  time_ps_ = std::max(TimePs(), process.shown_ps.load()) + work_ps;
  CountFreeCall();
  Park(ThreadState::kPaying);
  NoteProgress();
}

void ThreadTime::Settle() {
  NoteCall(false);
  time_ps_ = std::max(time_ps_, process.shown_ps.load());
  CountFreeCall();
  CatchUp();
  RaiseTo(page_->shared_stamp_ns, process.stamp_ns.load());
}

void ThreadTime::FindNothing(const void* source) {
  NoteCall(true);
  if (time_ps_ - page_->now_ps.load() > kHarmlessLeadPs) return CatchUp();
  if (!rounds_.EndsRound(source) || ++empty_rounds_ < kRoundsBeforeWaiting) return;
  Park(ThreadState::kPolling);
  slot_->reads_clock = false;
  spun_on_clock_ps_ = 0;
}

void ThreadTime::AwaitChangeOfMemory() {
  slot_->has_spun = true;
  slot_->reads_clock = false;
  Park(ThreadState::kSpinning);
  if (slot_->has_news) Spend(page_->costs.poll_ps);
  NoteCall(true);
}

void ThreadTime::BeginSleep(int64_t due_ps) {
  NoteCall(false);
  empty_rounds_ = 0;
  spun_on_clock_ps_ = 0;
  CountFreeCall();
  Announce(ThreadState::kSleeping, std::max(due_ps, TimePs()));
}

std::optional<int64_t> ThreadTime::EndSleep() {
  if (Reclaim() != ThreadState::kSleeping) return std::nullopt;
  return slot_->due_ps.load();
}

void ThreadTime::BeginTransfer() {
  ThreadState state{};
  do {
    state = AwaitSummons();
  } while ((state == ThreadState::kRunning || state == ThreadState::kStepped) &&
           !Change(state, ThreadState::kTransferring));
}

void ThreadTime::EndTransfer() { Change(ThreadState::kTransferring, ThreadState::kRunning); }

void ThreadTime::NoteCall(bool of_verbs) {
  slot_->calls.store(slot_->calls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  slot_->after_verbs.store(of_verbs, std::memory_order_relaxed);
}

void ThreadTime::NoteProgress() {
  idle_since_ps_ = TimePs();
  spun_on_clock_ps_ = 0;
  empty_rounds_ = 0;
  rounds_ = {};
  slot_->reads_clock = false;
  if (!page_->acted.load(std::memory_order_relaxed)) page_->acted = true;
}

void ThreadTime::CountFreeCall() {
  if (++free_calls_ < kCallsBetweenTolls) return;
  if (TimePs() - free_calls_since_ps_ < kTollPs / 10) time_ps_ = TimePs() + kTollPs;
  free_calls_ = 0;
  free_calls_since_ps_ = TimePs();
}

void ThreadTime::CatchUp() {
  while (time_ps_ > page_->now_ps.load() && page_->ended_at_ns.load() == 0) {
    Park(ThreadState::kPaying);
  }
}

// One that is on its way could otherwise interrupt one of the program's calls. Returns the state.
ThreadState ThreadTime::AwaitSummons() const {
  while (true) {
    const ThreadState state = slot_->state.load();
    const bool summoned = state == ThreadState::kExpired || state == ThreadState::kProbed;
    if (!summoned || page_->ended_at_ns.load() != 0) return state;
    UnblockOurSignals();
    Yield();
  }
}

// Returns the state that it has left for kRunning.
ThreadState ThreadTime::Reclaim() {
  while (true) {
    if (const ThreadState state = AwaitSummons(); Change(state, ThreadState::kRunning))
      return state;
  }
}

void ThreadTime::Announce(ThreadState state, int64_t due_ps) {
  do {
    Reclaim();
    slot_->ready_ps = TimePs();
    slot_->idle_since_ps = idle_since_ps_;
    slot_->has_news = false;
    slot_->due_ps = due_ps;
  } while (!Change(ThreadState::kRunning, state));
  SummonFabric(*page_);
}

void ThreadTime::Park(ThreadState state) {
  // This may be a signal's handler, after which a sleep goes on.
  const std::optional<int64_t> sleep_due_ps = EndSleep();
  // A thread that is slow to wake mustn't be taken for one that spins.
  const bool after_verbs = slot_->after_verbs.exchange(false, std::memory_order_relaxed);
  Announce(state, state == ThreadState::kPaying ? TimePs() : ThreadSlot::kUndecided);
  AwaitRelease(state);
  NoteCall(after_verbs);
  time_ps_ = std::max(time_ps_, slot_->ready_ps);
  // What it polls may have changed meanwhile.
  empty_rounds_ = state == ThreadState::kPolling ? kRoundsBeforeWaiting - kRoundsBetweenWaits : 0;
  if (sleep_due_ps) Announce(ThreadState::kSleeping, *sleep_due_ps);
}

void ThreadTime::AwaitRelease(ThreadState state) {
  const auto waits = [&] { return slot_->state.load() == state && page_->ended_at_ns.load() == 0; };
  const int64_t start_ns = RealNanoseconds();
  int64_t now_ns = start_ns;
  // Reading the clock is a system call too, and keeps the processor from the thread that is due.
  const auto yield = [&] {
    for (int left = kYieldsBetweenReadings; left > 0 && waits(); --left) Kernel(SYS_sched_yield);
    return now_ns = RealNanoseconds();
  };
  while (waits() && now_ns - start_ns < kYieldForNs) {
    if (!yielder_.TryYield(now_ns, yield)) break;
  }
  while (waits()) {
    slot_->in_futex = true;
    Kernel(SYS_futex, &slot_->state, FUTEX_WAIT, state);
  }
  slot_->in_futex.store(false, std::memory_order_relaxed);
}

int64_t ReadClock(clockid_t id) {
  ThreadTime* const thread = ThreadTime::OfCaller();
  return ShownAt(id, thread != nullptr ? thread->Read() : 0);
}

int64_t PeekAtClock(clockid_t id) {
  const ThreadTime* const thread = ThreadTime::OfCaller();
  return ShownAt(id, thread != nullptr ? std::max(thread->TimePs(), process.shown_ps.load()) : 0);
}

}  // namespace fauxnic::clock
