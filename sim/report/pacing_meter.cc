#include "sim/report/pacing_meter.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace fauxnic {

void PacingMeter::OnDeparture(Time now, const event::PacketSent& event, Spacing& all) {
  const uint32_t size = event.packet.wire_size;
  if (train_bytes_ > 0) all.gaps.Add((now - latest_start_).count());
  if (now >= train_ends_at_) Close(all);
  train_bytes_ += size;
  // An acknowledgement that slips in between doesn't end a train, but another flow's packet does.
  const Time last_bit = event.stages.back().until;
  train_ends_at_ = last_bit + ((last_bit - now) / 2);

  if (event.pacing) {
    const Time late = std::max(Time::zero(), now - event.pacing->due);
    lateness_.Add(late);
    all.lateness.Add(late.count());
    KeepPace(now, size, *event.pacing);
  }
  latest_start_ = now;
  latest_size_ = size;
  latest_rate_ = event.pacing ? event.pacing->rate : Rate();
}

void PacingMeter::KeepPace(Time now, uint32_t size, const event::Pacing& pacing) {
  if (latest_rate_ == Rate()) {
    bytes_ahead_ = 0;
  } else {
    const Time gap = now - latest_start_;
    allowed_ += latest_rate_.TimeFor(latest_size_);
    taken_ += gap - pacing.excused;
    const auto drain = static_cast<double>(std::max(latest_rate_, pacing.rate).bits_per_second());
    bytes_ahead_ =
        std::max(0.0, bytes_ahead_ - (std::chrono::duration<double>(gap).count() * drain / 8));
  }
  bytes_ahead_ += size;
  most_ahead_ = std::max(most_ahead_, bytes_ahead_);
}

void PacingMeter::Close(Spacing& all) {
  if (train_bytes_ > 0) all.train_bytes.Add(std::exchange(train_bytes_, 0));
}

std::optional<double> PacingMeter::RateError() const {
  if (taken_ <= Time::zero()) return std::nullopt;
  return (InNanoseconds(allowed_) / InNanoseconds(taken_)) - 1;
}

uint64_t PacingMeter::largest_burst() const { return std::llround(most_ahead_); }

}  // namespace fauxnic
