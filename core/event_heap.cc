#include "core/event_heap.h"

#include <algorithm>

namespace fauxnic {
namespace {

constexpr auto kLater = [](const auto& one, const auto& other) {
  return one.time != other.time ? one.time > other.time : one.order > other.order;
};

}  // namespace

void EventHeap::Push(Time time, uintptr_t target, uintptr_t argument) {
  if (line_.size() + heap_.size() >= prune_at_) [[unlikely]]
    Prune();
  next_time_ = std::min(next_time_, time);
  // One that is far ahead of the rest mustn't keep them all out of the line.
  if (!line_.empty() && time < line_.back().time) {
    PushOnHeap(line_.back());
    line_.DropBack();
    if (!line_.empty() && time < line_.back().time) {
      return PushOnHeap({{time, target, argument}, pushed_++});
    }
  }
  Entry& entry = line_.Extend();
  entry.Assign(time, target, argument);
  entry.order = pushed_++;
}

void EventHeap::PushOnHeap(const Entry& entry) {
  heap_.push_back(entry);
  std::ranges::push_heap(heap_, kLater);
}

QueuedEvent EventHeap::Pop() {
  QueuedEvent first;
  if (heap_.empty() || (!line_.empty() && kLater(heap_.front(), line_.front()))) {
    first = line_.front();
    line_.DropFront();
    // A timeout's owner may be long out of the caches.
    if (line_.size() > 1) __builtin_prefetch(&line_[1].handler());
  } else {
    first = heap_.front();
    std::ranges::pop_heap(heap_, kLater);
    heap_.pop_back();
  }
  FindNextTime();
  return first;
}

void EventHeap::FindNextTime() {
  next_time_ = std::min(line_.empty() ? kNever : line_.front().time,
                        heap_.empty() ? kNever : heap_.front().time);
}

// Timers that were moved forward or destroyed leave their events behind, perhaps for hours.
[[gnu::noinline]] void EventHeap::Prune() {
  const auto stale = [](const Entry& entry) { return !entry.handler().Awaits(entry.time); };
  line_.EraseIf(stale);
  std::erase_if(heap_, stale);
  std::ranges::make_heap(heap_, kLater);
  prune_at_ = std::max(prune_at_, 2 * (line_.size() + heap_.size()));
  FindNextTime();
}

}  // namespace fauxnic
