#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/event_handler.h"
#include "core/fifo.h"
#include "core/units.h"

namespace fauxnic {

// Gives events back by time, and then in the order pushed.
//
// Most come in order, as timeouts of one length do. Those only wait in a line beside the heap.
class EventHeap {
 public:
  Time next_time() const { return next_time_; }  // kNever if it is empty.
  void Push(Time time, uintptr_t target, uintptr_t argument);
  QueuedEvent Pop();

 private:
  struct Entry : QueuedEvent {
    uint64_t order = 0;
  };

  void PushOnHeap(const Entry& entry);
  void Prune();
  void FindNextTime();

  Time next_time_ = kNever;
  Fifo<Entry> line_;
  std::vector<Entry> heap_;
  uint64_t pushed_ = 0;
  size_t prune_at_ = 1024;
};

}  // namespace fauxnic
