#pragma once

#include <cstdint>

#include "core/units.h"

namespace fauxnic {

class EventHandler {
 public:
  virtual ~EventHandler() = default;

  virtual void OnEvent(uintptr_t argument) = 0;

  // An event that asked for this is coming; see prefetch.h.
  virtual void Anticipate(uintptr_t /*argument*/, int /*round*/) {}

  // False lets the queue forget an event early.
  virtual bool Awaits(Time /*time*/) const { return true; }
};

struct QueuedEvent {
  static constexpr uintptr_t kAnticipated = 1;

  EventHandler& handler() const { return *reinterpret_cast<EventHandler*>(target & ~kAnticipated); }

  // Field by field, since a copy would wait for every earlier store to reach the cache.
  void Assign(Time when, uintptr_t whom, uintptr_t what) {
    time = when;
    target = whom;
    argument = what;
  }

  Time time{};
  uintptr_t target = 0;  // The handler's address, and that flag.
  uintptr_t argument = 0;
};

}  // namespace fauxnic
