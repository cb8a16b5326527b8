#include "verbs_shim/preload/waiting.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "verbs_shim/channel/monotonic_clock.h"
#include "verbs_shim/channel/round_detector.h"
#include "verbs_shim/channel/yielder.h"
#include "verbs_shim/preload/context.h"

namespace fauxnic::shim {
namespace {

// A longer gap between two empty polls means that the thread does work of its own.
constexpr int64_t kSpinningGapNs = 5'000;
// A small message's completion comes within this time of its data, and sooner than a yield returns.
constexpr int64_t kArrivalNs = 4'000;
// Yielding wakes faster than parking, so it is tried for this long first.
constexpr int64_t kYieldForNs = 200'000;
// Beside a CPU hog yielding is no use. A thread then spins for this long, unless that would keep
// the fabric from its processor.
constexpr int64_t kSpinForNs = 150'000;
// A parked thread can't see the other things that it may be polling.
constexpr int64_t kShortParkNs = 100'000;
// But a timeout before the next scheduler tick reprograms the CPU's timer, which in a virtual
// machine costs more than a message does. So a thread whose parks keep ending in a completion gets
// a long one.
constexpr int64_t kLongParkNs = 5'000'000;
constexpr int kWakesToParkLong = 8;

struct ThreadState {
  RoundDetector rounds;
  Yielder yielder;
  int wakes_in_a_row = 0;
  int64_t spinning_since_ns = 0;
  int64_t running_since_ns = 0;  // Without giving up its processor.
  int64_t last_wait_ns = 0;      // 0 after progress.
};

constinit thread_local ThreadState thread_state;

// Returns false if the time ran out.
bool Park(abi::ContextPage& page, const std::atomic<uint64_t>& position, uint64_t seen,
          int64_t timeout_ns) {
  const uint32_t bit = 1U << (Context::ThreadNumber() % 32);
  const uint32_t parked = page.parked_threads.fetch_or(bit) | bit;
  const timespec timeout = {.tv_sec = 0, .tv_nsec = timeout_ns};
  const int error_before = errno;
  const bool timed_out =
      position.load() == seen &&
      syscall(SYS_futex, &page.parked_threads, FUTEX_WAIT, parked, &timeout, nullptr, 0) != 0 &&
      errno == ETIMEDOUT;
  errno = error_before;
  page.parked_threads.fetch_and(~bit);
  return !timed_out;
}

}  // namespace

void Wait(Context& context, const std::atomic<uint64_t>& position, uint64_t seen) {
  ThreadState& state = thread_state;
  const int64_t now = MonotonicNanoseconds();
  context.CheckFabric(now);
  if (channel::VirtualClock* const clock = channel::VirtualClock::Get()) {
    return clock->FindNothing(&position);
  }
  if (now - state.last_wait_ns > kSpinningGapNs) {
    state.rounds = {};
    state.spinning_since_ns = state.running_since_ns = now;
  }
  state.last_wait_ns = now;
  if (!state.rounds.EndsRound(&position)) return;
  context.courier.Enclose();

  const int64_t storing_ns = context.page().storing_since_ns.load(std::memory_order_relaxed);
  if (storing_ns > state.spinning_since_ns && now - storing_ns < kArrivalNs &&
      now - state.running_since_ns < kArrivalNs) {
    return;
  }

  const int64_t waited_ns = now - state.spinning_since_ns;
  const bool brief = waited_ns <= kYieldForNs;
  if (!brief || !state.yielder.TryYield(now)) {
    if (waited_ns < kSpinForNs && context.fabric_cpu() != sched_getcpu()) return;
    // Only beside a CPU hog, where any thread may be held up as long anyway.
    const bool for_long = brief && state.wakes_in_a_row == kWakesToParkLong;
    const bool woken = Park(context.page(), position, seen, for_long ? kLongParkNs : kShortParkNs);
    state.wakes_in_a_row = woken ? std::min(state.wakes_in_a_row + 1, kWakesToParkLong) : 0;
  }
  state.last_wait_ns = state.running_since_ns = MonotonicNanoseconds();
}

void NoteProgress() { thread_state.last_wait_ns = 0; }

int64_t Spend(int64_t channel::HostCosts::* cost, uint64_t times) {
  NoteProgress();
  channel::VirtualClock* const clock = channel::VirtualClock::Get();
  if (clock == nullptr) return 0;
  const int64_t work_ps = clock->costs().*cost * static_cast<int64_t>(times);
  clock->Spend(work_ps);
  return work_ps;
}

void TakeTurn(int64_t channel::HostCosts::* cost) {
  channel::VirtualClock* const clock = channel::VirtualClock::Get();
  if (clock != nullptr) clock->TakeTurn(cost != nullptr ? clock->costs().*cost : 0);
}

}  // namespace fauxnic::shim
