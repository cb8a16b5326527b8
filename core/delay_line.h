#pragma once

#include <cstddef>
#include <functional>
#include <utility>

#include "core/event_queue.h"
#include "core/fifo.h"
#include "core/units.h"

namespace fauxnic {

// Holds each item until its time: a cable, a bus or a pipeline. It takes one place in the event
// queue however much it holds.
template <typename T>
class DelayLine {
 public:
  DelayLine(EventQueue& queue, std::function<void(T)> deliver)
      : queue_(queue), deliver_(std::move(deliver)), timer_(queue, [this] { DeliverDue(); }) {}

  // Items come out by time, and in the order pushed for equal times.
  void Push(Time due, T item) {
    Entry& entry = entries_.Extend();
    entry.due = due;
    entry.item = std::move(item);
    for (size_t i = entries_.size() - 1; i > 0 && due < entries_[i - 1].due; --i) {
      std::swap(entries_[i], entries_[i - 1]);
    }
    timer_.SetNoLaterThan(due);
  }

  template <typename Predicate>
  void Discard(Predicate chosen) {
    entries_.EraseIf([&](const Entry& entry) { return chosen(entry.item); });
  }

  // Delivers the chosen items now, ahead of their time.
  template <typename Predicate>
  void Expedite(Predicate chosen) {
    Fifo<T> early;
    entries_.EraseIf([&](Entry& entry) {
      if (!chosen(entry.item)) return false;
      early.Push(std::move(entry.item));
      return true;
    });
    while (!early.empty()) deliver_(early.Pop());
  }

  void AddTo(Footprint& footprint) const { timer_.AddTo(footprint); }

 private:
  struct Entry {
    Time due{};
    T item{};
  };

  void DeliverDue() {
    while (!entries_.empty() && entries_.front().due <= queue_.now()) {
      deliver_(entries_.Pop().item);
    }
    if (!entries_.empty()) timer_.Set(entries_.front().due);
  }

  EventQueue& queue_;
  std::function<void(T)> deliver_;
  Fifo<Entry> entries_;
  Timer timer_;
};

}  // namespace fauxnic
