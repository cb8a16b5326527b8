#include "verbs_shim/clock/timeout.h"

#include <algorithm>

#include "verbs_shim/clock/kernel.h"
#include "verbs_shim/clock/page.h"
#include "verbs_shim/clock/thread_time.h"

namespace fauxnic::clock {
namespace {

// About 70 years, so that sums of times can't overflow.
constexpr int64_t kFarOffNs = INT64_MAX / 4;

}  // namespace

Deadline Deadline::At(clockid_t id, const timespec& time) {
  return {id, time.tv_sec < 2 * kFarOffNs / kNanosecondsInASecond ? NanosecondsOf(time) : kNever};
}

Deadline Deadline::After(const timespec& span) {
  if (span.tv_sec >= kFarOffNs / kNanosecondsInASecond) return {};
  return {CLOCK_MONOTONIC, PeekAtClock(CLOCK_MONOTONIC) + NanosecondsOf(span)};
}

timespec Deadline::Left() const {
  return TimespecOf(std::clamp<int64_t>(shown_ns - PeekAtClock(id), 0, kFarOffNs));
}

constinit thread_local Timeout::State Timeout::innermost_ = {};

Timeout::Timeout(Deadline deadline) {
  ThreadTime* const thread = ThreadTime::OfCaller();
  if (thread != nullptr) outer_due_ps_ = thread->EndSleep();
  outer_ = innermost_;
  innermost_.deadline = deadline;
  innermost_.summoned = false;
  if (thread != nullptr) {
    WaitFor(TimespecOf(kFarOffNs));
    thread->BeginSleep(ModelTimeOf(deadline.id, deadline.shown_ns));
  }
  if (thread == nullptr || thread->page().ended_at_ns.load() != 0) WaitFor(deadline.Left());
}

Timeout::~Timeout() {
  ThreadTime* const thread = ThreadTime::OfCaller();
  if (thread != nullptr) thread->EndSleep();
  innermost_ = outer_;
  if (thread != nullptr && outer_due_ps_) thread->BeginSleep(*outer_due_ps_);
}

void Timeout::AnswerSummons(const ThreadTime& thread) {
  innermost_.summoned = true;
  if (thread.page().ended_at_ns.load() != 0) return WaitFor(innermost_.deadline.Left());
  innermost_.span = {};
  innermost_.time = {.tv_sec = -1, .tv_nsec = 0};
}

void Timeout::WaitFor(const timespec& real_span) {
  innermost_.span = real_span;
  innermost_.time = TimespecOf(RealNanoseconds() + NanosecondsOf(real_span));
}

}  // namespace fauxnic::clock
