#include "sim/live/quiet_detector.h"

#include <algorithm>
#include <csignal>
#include <utility>

namespace fauxnic {
namespace {

using channel::ThreadSlot;
using channel::ThreadState;

// A look at /proc takes longer than most turns, so it waits this long for one to end.
constexpr int64_t kUsualTurnNs = 50'000;
// A probe costs up to a millisecond. So it comes soon only for a thread that is known to spin on
// memory, and that has just posted or polled.
constexpr int64_t kFirstCheckAfterVerbsNs = 10'000;
constexpr int64_t kFirstCheckNs = 1'000'000;
constexpr int64_t kLongestCheckIntervalNs = 50'000'000;
// A thread that has once worked for too long probably spins with a counter, and will again.
constexpr int64_t kLongestWorkAgainNs = 1'000'000;

}  // namespace

QuietDetector::QuietDetector(const ClockFile& clock, std::function<bool(pid_t)> has_device)
    : page_(clock.page()), has_device_(std::move(has_device)), tasks_(clock.maker()) {}

bool QuietDetector::IsQuiet(int64_t now_ns) {
  // Until the command has begun there is nobody to look at.
  if (page_.slots_used == 0) return false;
  if (std::exchange(turn_is_new_, false)) {
    turn_ends_ns_ = now_ns + (on_its_turn_->has_spun ? kFirstCheckAfterVerbsNs : kUsualTurnNs);
  }
  if (now_ns < turn_ends_ns_ && on_its_turn_->state == ThreadState::kRunning) return false;
  // A thread that has just blocked must be seen so twice.
  for (int look = 0; look < 3; ++look) {
    if (Survey()) return !FreeSlotsOfTheDead();
    if (!tasks_.awake().empty()) break;
  }
  for (const TaskTree::Awake& thread : tasks_.awake()) Check(thread, now_ns);
  if (page_.slots_used == channel::ClockPage::kMaxThreads) FreeSlotsOfTheDead();
  return false;
}

void QuietDetector::NoteTurn(const ThreadSlot& slot) {
  on_its_turn_ = &slot;
  turn_is_new_ = true;
}

// Who is parked is read first, or a thread could wake another behind the look and then park.
bool QuietDetector::Survey() {
  parked_.clear();
  for (const ThreadSlot& slot : page_.used_slots()) {
    const ThreadState state = slot.state;
    if (state != ThreadState::kFree) tasks_.Adopt(slot.pid);
    if (IsParked(state)) parked_.push_back(slot.tid);
  }
  someone_works_ = false;
  for (auto& [thread, stretch] : stretches_) {
    if (!stretch.too_long) continue;
    const ThreadSlot* const slot = SlotOf(thread.second);
    stretch.too_long = (slot == nullptr || slot->calls == stretch.calls) &&
                       TaskTree::IsRunning(thread.first, thread.second);
    if (stretch.too_long) parked_.push_back(thread.second);
    someone_works_ |= stretch.too_long;
  }
  std::ranges::sort(parked_);
  return tasks_.Look(parked_);
}

// Returns whether a thread has joined since the look.
bool QuietDetector::FreeSlotsOfTheDead() {
  std::erase_if(stretches_, [&](const auto& entry) {
    return !tasks_.Has(entry.first.first, entry.first.second);
  });
  bool joined = false;
  for (ThreadSlot& slot : page_.used_slots()) {
    if (slot.state == ThreadState::kFree || tasks_.Has(slot.pid, slot.tid)) continue;
    if (TaskTree::IsAlive(slot.pid, slot.tid)) {
      tasks_.ListThreadsOf(slot.pid);
      joined = true;
    } else {
      slot.state = ThreadState::kFree;
      slot.tid = 0;
    }
  }
  return joined;
}

void QuietDetector::Check(const TaskTree::Awake& thread, int64_t now_ns) {
  ThreadSlot* const slot = SlotOf(thread.tid);
  const uint32_t calls = slot != nullptr ? slot->calls.load() : 0;
  const auto [entry, is_new] = stretches_.try_emplace({thread.pid, thread.tid});
  Stretch& stretch = entry->second;
  if (is_new || stretch.calls != calls) {
    const bool after_verbs = slot != nullptr && slot->after_verbs && slot->has_spun;
    stretch = {.calls = calls,
               .begun_ns = now_ns,
               .next_check_ns = now_ns + (after_verbs ? kFirstCheckAfterVerbsNs : kFirstCheckNs),
               .ever_too_long = stretch.ever_too_long};
  }
  if (now_ns < stretch.next_check_ns) return;
  stretch.next_check_ns = now_ns + std::min(now_ns - stretch.begun_ns, kLongestCheckIntervalNs);
  // A debugger would take the steps for its own.
  if (slot != nullptr && !thread.traced && has_device_(thread.pid)) StartProbing(*slot);
  if (now_ns - stretch.begun_ns < kFirstCheckNs) return;

  const int64_t used_ns = TaskTree::ProcessorTimeNs(thread).value_or(now_ns);
  // A thread that has yet to run shows no processor time, and so was given the wall's.
  if (stretch.processor_time_ns < 0 || used_ns < stretch.processor_time_ns) {
    stretch.processor_time_ns = used_ns;
  }
  stretch.too_long = used_ns - stretch.processor_time_ns >=
                     (stretch.ever_too_long ? kLongestWorkAgainNs : kLongestWorkNs);
  stretch.ever_too_long |= stretch.too_long;
}

ThreadSlot* QuietDetector::SlotOf(pid_t tid) const {
  for (ThreadSlot& slot : page_.used_slots()) {
    if (slot.tid == tid && slot.state != ThreadState::kFree) return &slot;
  }
  return nullptr;
}

}  // namespace fauxnic
