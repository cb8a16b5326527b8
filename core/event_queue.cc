#include "core/event_queue.h"

#include <algorithm>

namespace fauxnic {
namespace {

// A 4-ary heap is half as deep as a binary one, and siblings share cache lines.
constexpr size_t kArity = 4;

}  // namespace

void EventQueue::RunUntil(Time limit) {
  while (!heap_.empty() && heap_.front().time <= limit) {
    Timer& timer = *heap_.front().timer;
    now_ = heap_.front().time;
    Remove(timer);
    if (timer.deadline_ == now_) {
      timer.deadline_ = kNever;
      timer.on_expiry_();
    } else if (timer.running()) {
      Insert(timer);
    }
  }
  now_ = std::max(now_, limit);
}

void EventQueue::Insert(Timer& timer) {
  heap_.emplace_back();
  Settle(heap_.size() - 1, {.time = timer.deadline_, .order = next_order_++, .timer = &timer});
}

void EventQueue::Remove(Timer& timer) {
  const size_t hole = timer.position_;
  const Entry last = heap_.back();
  heap_.pop_back();
  timer.position_ = Timer::kNotQueued;
  if (hole < heap_.size()) Settle(hole, last);
}

// Moves the hole up or down to where `entry` belongs.
void EventQueue::Settle(size_t hole, Entry entry) {
  while (hole > 0 && entry.Precedes(heap_[(hole - 1) / kArity])) {
    const size_t parent = (hole - 1) / kArity;
    Place(hole, heap_[parent]);
    hole = parent;
  }
  for (size_t first = (hole * kArity) + 1; first < heap_.size(); first = (hole * kArity) + 1) {
    size_t least = first;
    for (size_t child = first + 1; child < std::min(first + kArity, heap_.size()); ++child) {
      if (heap_[child].Precedes(heap_[least])) least = child;
    }
    if (entry.Precedes(heap_[least])) break;
    Place(hole, heap_[least]);
    hole = least;
  }
  Place(hole, entry);
}

void EventQueue::Place(size_t position, const Entry& entry) {
  heap_[position] = entry;
  entry.timer->position_ = position;
}

Timer::~Timer() {
  if (position_ != kNotQueued) queue_.Remove(*this);
}

void Timer::Set(Time deadline) {
  deadline_ = std::max(deadline, queue_.now());
  if (!running()) return;
  if (position_ != kNotQueued) {
    if (queue_.heap_[position_].time <= deadline_) return;
    queue_.Remove(*this);
  }
  queue_.Insert(*this);
}

}  // namespace fauxnic
