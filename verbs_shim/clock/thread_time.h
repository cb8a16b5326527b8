#pragma once

#include <cstdint>
#include <ctime>
#include <optional>

#include "verbs_shim/channel/clock_page.h"
#include "verbs_shim/channel/round_detector.h"
#include "verbs_shim/channel/yielder.h"

namespace fauxnic::clock {

// A thread's own time, and its slot in the clock's page.
//
// A call's cost puts the thread ahead of the model, so that it needn't stop for each. It lets the
// model catch up before it could notice the difference, or show it to another process. Signal
// handlers may use all of this.
class ThreadTime {
 public:
  // Null unless the clock runs.
  static ThreadTime* OfCaller();
  // Null also if the thread has never asked for it.
  static ThreadTime* IfJoined();
  // In the child of a fork.
  static void Forget();

  channel::ClockPage& page() const { return *page_; }
  channel::ThreadSlot& slot() const { return *slot_; }

  int64_t TimePs() const;
  // For the program to see. It takes a little time, so that a loop on a clock ends.
  int64_t Read();
  int64_t Stamp();

  void Spend(int64_t work_ps);
  void TakeTurn(int64_t work_ps);
  // Comes before whatever another process could notice.
  void Settle();
  // It has done something, and so isn't merely polling.
  void NoteProgress();
  void FindNothing(const void* source);
  void AwaitChangeOfMemory();

  // Around a system call that the fabric is to interrupt at `due_ps`.
  void BeginSleep(int64_t due_ps);
  // Returns when it was due, if the thread was still sleeping.
  std::optional<int64_t> EndSleep();

  // Around a system call that a probe would cut short.
  void BeginTransfer();
  void EndTransfer();

  // Returns whether the state was `from`.
  bool Change(channel::ThreadState from, channel::ThreadState to) const {
    return slot_->state.compare_exchange_strong(from, to);
  }

 private:
  void Join(channel::ClockPage& page);
  void NoteCall(bool of_verbs);
  void CountFreeCall();
  void CatchUp();
  channel::ThreadState AwaitSummons() const;
  channel::ThreadState Reclaim();
  void Announce(channel::ThreadState state, int64_t due_ps);
  void Park(channel::ThreadState state);
  void AwaitRelease(channel::ThreadState state);

  channel::ClockPage* page_ = nullptr;
  channel::ThreadSlot* slot_ = nullptr;
  int64_t time_ps_ = 0;  // Unless the model is further on.
  int64_t idle_since_ps_ = 0;
  int64_t spun_on_clock_ps_ = 0;  // Since it last did anything else.
  int empty_rounds_ = 0;
  int free_calls_ = 0;
  int64_t free_calls_since_ps_ = 0;
  RoundDetector rounds_;
  Yielder yielder_;
};

// What the clock shows, with and without the cost of reading it. It must be a virtual one.
int64_t ReadClock(clockid_t id);
int64_t PeekAtClock(clockid_t id);

// Makes a system call that a probe would cut short. Only a thread that has joined is ever probed.
auto Unprobed(auto call) {
  ThreadTime* const thread = ThreadTime::IfJoined();
  if (thread != nullptr) thread->BeginTransfer();
  const auto result = call();
  if (thread != nullptr) thread->EndTransfer();
  return result;
}

}  // namespace fauxnic::clock
