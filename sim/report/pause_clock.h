#pragma once

#include <cstdint>
#include <vector>

#include "core/observer.h"
#include "core/units.h"

namespace fauxnic {

// Adds up the time that links spend paused, at any priority.
class PauseClock {
 public:
  void Note(Time now, const event::PauseSent& event);

  // Summed over links, which can pass the range of Time. Pauses that still hold last until `end`.
  double NanosecondsBy(Time end) const;

 private:
  std::vector<uint8_t> priorities_;  // That are paused, by link.
  uint32_t paused_links_ = 0;
  Time noted_at_{};
  double nanoseconds_ = 0;  // By then.
};

}  // namespace fauxnic
