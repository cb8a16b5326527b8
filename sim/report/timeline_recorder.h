#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/units.h"
#include "sim/report/statistics.h"
#include "sim/report/timeline.h"

namespace fauxnic {

// What happened in one interval.
struct Sample {
  Time begin{};
  Time end{};
  std::vector<Delivery> deliveries;  // At most one for each queue pair.
  uint64_t longest_queue_bytes = 0;  // At its end.
  double paused_ns = 0;
};

// When a scenario's flow ran. What never happened is at kNever.
struct Lifetime {
  uint32_t serial = 0;  // Of its source's queue pair.
  Time start = kNever;
  Time end = kNever;
};

// One sample for several in a row.
Sample Join(std::span<const Sample> samples);

// Samples a run of any length in bounded memory: when it is full, it joins its intervals in pairs.
// It is called between events, so it changes none.
class TimelineRecorder {
 public:
  static constexpr size_t kMostSamples = 512;
  static constexpr size_t kMostFlowsDrawn = 16;

  TimelineRecorder(Statistics& statistics, Time interval)
      : statistics_(statistics), interval_(interval) {}

  Time next_sample() const { return interval_ * (std::ssize(samples_) + 1); }
  // At that time, if the run goes on.
  void Advance(uint64_t longest_queue_bytes);
  // Nothing happens from now until `end`.
  void Finish(Time end, uint64_t longest_queue_bytes);

  const std::vector<Sample>& samples() const { return samples_; }
  // All but its fairness.
  Timeline Draw(std::span<const Lifetime> flows) const;

 private:
  void Take(Time end, uint64_t longest_queue_bytes);

  Statistics& statistics_;
  Time interval_;
  std::vector<Sample> samples_;
  double paused_ns_ = 0;  // By the last sample.
};

}  // namespace fauxnic
