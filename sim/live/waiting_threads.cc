#include "sim/live/waiting_threads.h"

#include <algorithm>
#include <tuple>

namespace fauxnic {
namespace {

using channel::ThreadSlot;
using channel::ThreadState;

constexpr Time kLeastPatience = 10us;
constexpr Time kLeastPatienceWithAClock = 1us;
// Threads of one host may talk through shared memory, which shows as no activity. Their waits would
// grow without end.
constexpr Time kMostPatienceInCompany = 1ms;
// Polling alone takes time no further than this, in case it waits for the world outside.
constexpr Time kLongestPolling = 600s;

bool Polls(ThreadState state) {
  return state == ThreadState::kPolling || state == ThreadState::kSpinning;
}

// The page is the programs' to write, so its times may be anything.
Time Bounded(int64_t time_ps, Time least) { return std::clamp(Time(time_ps), least, kNever / 2); }

}  // namespace

void WaitingThreads::Tell(pid_t pid, Time now, bool of_completion) {
  for (ThreadSlot& slot : page_.used_slots()) {
    if (!Polls(slot.state) || slot.pid != pid) continue;
    // One that polls queues sees memory change a poll later, and by then often has the completion.
    const bool at_once = of_completion || slot.state == ThreadState::kSpinning;
    const Time due = Bounded(slot.ready_ps, at_once ? now : now + poll_);
    slot.due_ps = slot.has_news ? std::min(slot.due_ps.load(), due.count()) : due.count();
    slot.has_news = true;
  }
  NoteActivity(now);
}

void WaitingThreads::NoteActivity(Time now) {
  last_activity_ = now;
  Hasten(now);
}

void WaitingThreads::Hasten(Time time) {
  for (ThreadSlot& slot : page_.used_slots()) {
    if (!Polls(slot.state)) continue;
    const Time soon = Bounded(slot.ready_ps, time) + kLeastPatience;
    slot.due_ps = std::min(slot.due_ps.load(), soon.count());
  }
}

WaitingThreads::Next WaitingThreads::FindNext(Time now) {
  if (page_.acted.load() && page_.acted.exchange(false)) NoteActivity(now);
  Next next;
  for (ThreadSlot& slot : page_.used_slots()) {
    const ThreadState state = slot.state;
    if (state != ThreadState::kSleeping && !IsParked(state)) continue;
    if (Polls(state) && slot.due_ps == ThreadSlot::kUndecided) {
      const Time ready = Bounded(slot.ready_ps, now);
      slot.due_ps = (ready + PatienceOf(slot, ready)).count();
    }
    const Time due = std::max(Time(slot.due_ps), now);
    if (due == kNever || due > next.due) continue;
    if (next.slot == nullptr || due < next.due ||
        std::tuple(slot.host, slot.tid.load()) <
            std::tuple(next.slot->host, next.slot->tid.load())) {
      next = {due, &slot, state};
    }
  }
  return next;
}

bool WaitingThreads::PollInVain(Time until) const {
  return until - last_activity_ > kLongestPolling &&
         std::ranges::none_of(page_.used_slots(), [](const ThreadSlot& slot) {
           return slot.state == ThreadState::kSleeping && slot.due_ps != channel::kNeverPs;
         });
}

Time WaitingThreads::PatienceOf(const ThreadSlot& slot, Time since) const {
  Time patience = std::max(kLeastPatience, (since - last_activity_) / 4);
  if (slot.reads_clock) {
    const Time idle = since - Bounded(slot.idle_since_ps, Time::zero());
    patience = std::min(patience, std::max(kLeastPatienceWithAClock, idle / 16));
  }
  const bool in_company = std::ranges::any_of(page_.used_slots(), [&](const ThreadSlot& other) {
    return &other != &slot && other.host == slot.host && Polls(other.state);
  });
  return in_company ? std::min(patience, kMostPatienceInCompany) : patience;
}

}  // namespace fauxnic
