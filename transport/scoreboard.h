#pragma once

#include <cstdint>
#include <optional>

#include "core/fifo.h"

namespace fauxnic {

// Decides which request packets to send again, under selective repeat.
//
// A packet is lost once more than `tolerance` packets that were sent after it have arrived. That
// goes by the order of sending and not by sequence, so it finds a lost retransmission too.
class Scoreboard {
 public:
  Scoreboard(uint64_t first_sequence, uint32_t tolerance)
      : tolerance_(tolerance), first_sequence_(first_sequence) {}

  void OnSent(uint64_t sequence);
  void OnArrived(uint64_t sequence);
  void OnArrivedBefore(uint64_t end);

  // Gives each loss once, in the order found.
  std::optional<uint64_t> TakeLost();
  bool found_losses() const { return !lost_.empty(); }

  // Everything is about to be sent again, so nothing is missed until it has been.
  void GoBack();

 private:
  // One transmission. They are numbered in the order sent.
  struct Flight {
    uint64_t sequence = 0;
    uint32_t overtaken = 0;
    bool repeat = false;
    bool open = true;  // Neither arrived nor lost.
  };

  // In place of a flight's number.
  static constexpr uint64_t kNotAwaited = UINT64_MAX;
  static constexpr uint64_t kLost = UINT64_MAX - 1;

  uint64_t* OpenFlightOf(uint64_t sequence);
  void Land(size_t position);

  uint32_t tolerance_;
  uint64_t first_sequence_;    // Of open_flights_.front(). Everything before it has arrived.
  uint64_t first_flight_ = 0;  // The number of flights_.front().
  Fifo<uint64_t> open_flights_;
  Fifo<Flight> flights_;  // From the oldest that is open.
  Fifo<uint64_t> lost_;
};

}  // namespace fauxnic
