#include "sim/live/virtual_stimulus.h"

#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>
#include <utility>

namespace fauxnic {
namespace {

// Nothing says when a thread blocks in the kernel, so the fabric looks: at first all the time, and
// then at growing intervals.
constexpr int64_t kTurnLingerNs = 200'000;
constexpr int64_t kTurnWithoutCommandsNs = 10'000;
constexpr int64_t kShortestNapNs = 20'000;
constexpr int64_t kLongestNapNs = 5'000'000;

// With nothing to jump to, the programs wait for the world outside. Unless it is only the kernel
// that is slow, which mustn't show in their time.
constexpr int64_t kGraceNs = 100'000'000;
// About half of what a Time can hold.
constexpr Time kLastJump = std::chrono::days(50);

// A model that is busy for long must still hear that it is to stop.
constexpr uint32_t kInstantsBetweenLooks = 1 << 16;

UniqueFd ReceiveSummonses() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, channel::kSummons);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  return UniqueFd(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
}

}  // namespace

VirtualStimulus::VirtualStimulus(const EventQueue& events, driver::Reactor& reactor,
                                 driver::Driver& driver, const ClockFile& clock,
                                 std::function<void()> before_sleeping)
    : events_(events),
      reactor_(reactor),
      driver_(driver),
      page_(clock.page()),
      before_sleeping_(std::move(before_sleeping)),
      quiet_(clock, [&driver](pid_t pid) { return driver.Serves(pid); }),
      threads_(page_),
      alarm_(reactor),
      summons_(ReceiveSummonses()),
      summons_watch_(reactor, summons_.get(), EPOLLIN, nullptr) {
  page_.fabric_pid = getpid();
  driver.UseVirtualClock();
}

std::optional<Time> VirtualStimulus::Step() {
  const Time now = events_.now();
  if (reactor_.TakeOutput()) {
    threads_.NoteActivity(now);
    disturbed_ = true;
  }
  while (true) {
    if (++free_instants_ % kInstantsBetweenLooks == 0) disturbed_ = true;
    if (disturbed_ && !AwaitQuiet()) return std::nullopt;
    const Time attention = Attend(now);
    const Time work = std::min(attention, events_.next_time());
    if (work <= now) return now;
    if (now < free_until_ && work != kNever) return Publish(std::min(work, free_until_));

    const WaitingThreads::Next next = threads_.FindNext(now);
    const Time target = std::min(work, next.due);
    if (next.due == now) {
      Release(next, now);
    } else if (!MustFollowTheWall(work, target)) {
      anchor_.reset();
      free_until_ = std::min(next.due, kLastJump);
      return Publish(target);
    } else if (const std::optional<Time> horizon = FollowTheWall(now, target)) {
      return Publish(*horizon);
    }
  }
}

// Returns false if the fabric is to stop.
bool VirtualStimulus::AwaitQuiet() {
  free_until_ = {};
  // Each reading of the clock is a system call, and most turns are only a few of those long.
  int64_t now_ns = NanosecondsFromKernel();
  const auto yield = [&now_ns] {
    sched_yield();
    return now_ns = NanosecondsFromKernel();
  };
  for (int64_t since_ns = now_ns; !stopping();) {
    const uint32_t waits_seen = page_.waits_begun;
    const bool quiet = quiet_.IsQuiet(now_ns);
    // The sockets come second, since a thread that waits for a reply is blocked too.
    const bool must_look = quiet || now_ns - since_ns >= kTurnWithoutCommandsNs;
    if (must_look && ServeSockets()) {
      since_ns = now_ns = NanosecondsFromKernel();
    } else if (quiet) {
      disturbed_ = false;
      return true;
    } else if (now_ns - since_ns > kTurnLingerNs || !yielder_.TryYield(now_ns, yield)) {
      Sleep(waits_seen,
            now_ns + std::clamp((now_ns - since_ns) / 4, kShortestNapNs, kLongestNapNs));
      now_ns = NanosecondsFromKernel();
    }
  }
  return false;
}

bool VirtualStimulus::ServeSockets() {
  reactor_.Poll();
  const bool served = reactor_.Dispatch();
  return reactor_.TakeOutput() || served;
}

// Either a thread that begins to wait sees that we are asleep, or we see that it has.
void VirtualStimulus::Sleep(uint32_t waits_seen, int64_t until_ns) {
  before_sleeping_();
  alarm_.SetNoLaterThan(until_ns, NanosecondsFromKernel());
  page_.fabric_asleep = true;
  if (page_.waits_begun == waits_seen) reactor_.Wait();
  page_.fabric_asleep = false;
  reactor_.Dispatch();
  signalfd_siginfo summons{};
  std::ignore = read(summons_.get(), &summons, sizeof(summons));
}

// Returns when the driver next has something to do.
Time VirtualStimulus::Attend(Time now) {
  return driver_.Attend(now, [&](pid_t pid, bool of_completion) {
    threads_.Tell(pid, now, of_completion);
    free_until_ = {};
  });
}

void VirtualStimulus::Release(const WaitingThreads::Next& next, Time now) {
  channel::ThreadSlot& slot = *next.slot;
  // It may find bytes that are still on their way, and mustn't be any the earlier for that.
  if (next.state == channel::ThreadState::kSpinning) {
    slot.ready_ps = std::max(slot.ready_ps, driver_.LandStores(slot.pid).count());
  }
  if (next.state == channel::ThreadState::kSleeping) {
    threads_.NoteActivity(now);
    // In real time the fabric would have slept too, and the thread may be waiting for its files.
    before_sleeping_();
  }
  fauxnic::Release(slot, next.state);
  quiet_.NoteTurn(slot);
  disturbed_ = true;
}

bool VirtualStimulus::MustFollowTheWall(Time work, Time target) const {
  return quiet_.someone_works() || target > kLastJump ||
         (work == kNever && threads_.PollInVain(target));
}

// Returns nothing if it has slept instead.
std::optional<Time> VirtualStimulus::FollowTheWall(Time now, Time target) {
  const uint32_t waits_seen = page_.waits_begun;
  const int64_t now_ns = NanosecondsFromKernel();
  if (!anchor_) anchor_ = {now, now_ns};
  const int64_t elapsed_ns = now_ns - anchor_->real_ns;
  const Time reached = anchor_->model + (elapsed_ns * 1ns);
  if (reached >= target) return target;
  disturbed_ = true;
  if (reached - now >= 1ms && (elapsed_ns >= kGraceNs || quiet_.someone_works())) {
    threads_.Hasten(reached);
    return reached;
  }
  Sleep(waits_seen, now_ns + std::min<int64_t>((target - reached) / 1ns + 1, kLongestNapNs));
  return std::nullopt;
}

// A thread that the model wakes through a descriptor reads the clock at once.
Time VirtualStimulus::Publish(Time horizon) {
  page_.now_ps.store(horizon.count(), std::memory_order_release);
  return horizon;
}

}  // namespace fauxnic
