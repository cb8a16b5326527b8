#pragma once

#include <cstdint>

#include "core/event_queue.h"
#include "core/fifo.h"
#include "core/port.h"

namespace fauxnic {

// Holds arriving packets until the NIC is done with them. When it fills, it pauses the neighbour if
// it can, and otherwise drops.
class ReceiveBuffer {
 public:
  ReceiveBuffer(EventQueue& events, uint64_t size, Port& port);

  bool HasRoomFor(uint32_t bytes) {
    if (!held_.empty()) ReleaseDue();
    return taken_ + bytes <= size_;
  }
  void Hold(uint32_t bytes, Time until);

  // While it is jammed, it keeps the neighbour paused whatever it holds.
  void SetJammed(bool jammed);
  bool jammed() const { return jammed_; }
  uint64_t BytesHeld() const;

 private:
  struct Held {
    Time until{};
    uint32_t bytes = 0;
  };

  void ReleaseDue();
  void ResumeIfDrained();

  const EventQueue& events_;
  uint64_t size_;
  uint64_t taken_ = 0;
  Fifo<Held> held_;  // It frees in order, and only when someone looks.
  Port& port_;
  uint64_t pause_above_;
  Timer resume_;  // Runs while the neighbour is paused.
  bool jammed_ = false;
};

}  // namespace fauxnic
