#include "transport/scoreboard.h"

#include <algorithm>
#include <utility>

namespace fauxnic {

void Scoreboard::OnSent(uint64_t sequence) {
  if (sequence < first_sequence_) return;
  const uint64_t index = sequence - first_sequence_;
  const bool repeat = index < open_flights_.size();
  // The sequences in between belong to a read's responses.
  while (open_flights_.size() <= index) open_flights_.Push(kNotAwaited);
  open_flights_[index] = first_flight_ + flights_.size();
  flights_.Push({.sequence = sequence, .repeat = repeat});
}

void Scoreboard::OnArrived(uint64_t sequence) {
  uint64_t* const entry = OpenFlightOf(sequence);
  if (entry == nullptr) return;
  const uint64_t flight = std::exchange(*entry, kNotAwaited);
  if (flight != kNotAwaited && flight != kLost) Land(flight - first_flight_);
}

void Scoreboard::OnArrivedBefore(uint64_t end) {
  for (; first_sequence_ < end && !open_flights_.empty(); ++first_sequence_) {
    OnArrived(first_sequence_);
    open_flights_.DropFront();
  }
  first_sequence_ = std::max(first_sequence_, end);
}

// News of a repeated packet may be of a late first copy, which overtook nothing. Holding that
// against first transmissions would resend a round trip's worth, whose news would do it again.
void Scoreboard::Land(size_t position) {
  const bool ambiguous = flights_[position].repeat;
  flights_[position].open = false;
  for (size_t i = 0; i < position; ++i) {
    Flight& earlier = flights_[i];
    if (!earlier.open || (ambiguous && !earlier.repeat)) continue;
    if (earlier.overtaken++ < tolerance_) continue;
    earlier.open = false;
    open_flights_[earlier.sequence - first_sequence_] = kLost;
    lost_.Push(earlier.sequence);
  }
  for (; !flights_.empty() && !flights_.front().open; ++first_flight_) flights_.DropFront();
}

std::optional<uint64_t> Scoreboard::TakeLost() {
  while (!lost_.empty()) {
    const uint64_t sequence = lost_.Pop();
    const uint64_t* const entry = OpenFlightOf(sequence);
    if (entry != nullptr && *entry == kLost) return sequence;  // Otherwise it has turned up.
  }
  return std::nullopt;
}

void Scoreboard::GoBack() {
  for (size_t i = 0; i < open_flights_.size(); ++i) open_flights_[i] = kNotAwaited;
  flights_ = {};
  lost_ = {};
}

uint64_t* Scoreboard::OpenFlightOf(uint64_t sequence) {
  const bool known =
      sequence >= first_sequence_ && sequence - first_sequence_ < open_flights_.size();
  return known ? &open_flights_[sequence - first_sequence_] : nullptr;
}

}  // namespace fauxnic
