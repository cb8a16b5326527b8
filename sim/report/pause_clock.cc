#include "sim/report/pause_clock.h"

#include <algorithm>
#include <cstddef>

namespace fauxnic {

void PauseClock::Note(Time now, const event::PauseSent& event) {
  nanoseconds_ = NanosecondsBy(now);
  noted_at_ = now;
  if (event.link >= priorities_.size()) priorities_.resize(size_t{event.link} + 1);
  uint8_t& priorities = priorities_[event.link];
  if (priorities != 0) --paused_links_;
  priorities = event.paused ? priorities | event.priorities : priorities & ~event.priorities;
  if (priorities != 0) ++paused_links_;
}

double PauseClock::NanosecondsBy(Time end) const {
  return nanoseconds_ + (paused_links_ * InNanoseconds(std::max(end, noted_at_) - noted_at_));
}

}  // namespace fauxnic
