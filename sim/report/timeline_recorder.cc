#include "sim/report/timeline_recorder.h"

#include <algorithm>
#include <utility>

namespace fauxnic {
namespace {

// Joins samples. Its table spares each join a sort.
class Joiner {
 public:
  Sample operator()(std::span<const Sample> samples) {
    Sample joined = {.begin = samples.front().begin,
                     .end = samples.back().end,
                     .deliveries = {},
                     .longest_queue_bytes = samples.back().longest_queue_bytes};
    for (const Sample& sample : samples) {
      joined.paused_ns += sample.paused_ns;
      for (const auto [serial, bytes] : sample.deliveries) {
        if (serial >= bytes_by_serial_.size()) bytes_by_serial_.resize(2 * size_t{serial});
        if (bytes_by_serial_[serial] == 0) joined.deliveries.push_back({serial});
        bytes_by_serial_[serial] += bytes;
      }
    }
    for (auto& [serial, bytes] : joined.deliveries) {
      bytes = static_cast<float>(std::exchange(bytes_by_serial_[serial], 0));
    }
    return joined;
  }

 private:
  std::vector<double> bytes_by_serial_;
};

}  // namespace

Sample Join(std::span<const Sample> samples) { return Joiner()(samples); }

void TimelineRecorder::Take(Time end, uint64_t longest_queue_bytes) {
  const double paused_ns = statistics_.pause_clock().NanosecondsBy(end);
  samples_.push_back({.begin = next_sample() - interval_,
                      .end = end,
                      .deliveries = statistics_.TakeDeliveries(),
                      .longest_queue_bytes = longest_queue_bytes,
                      .paused_ns = paused_ns - paused_ns_});
  paused_ns_ = paused_ns;
}

void TimelineRecorder::Advance(uint64_t longest_queue_bytes) {
  Take(next_sample(), longest_queue_bytes);
  if (samples_.size() < kMostSamples) return;
  Joiner join;
  for (size_t i = 0; i < kMostSamples / 2; ++i) {
    samples_[i] = join(std::span(samples_).subspan(2 * i, 2));
  }
  samples_.resize(kMostSamples / 2);
  interval_ *= 2;
}

void TimelineRecorder::Finish(Time end, uint64_t longest_queue_bytes) {
  while (next_sample() < end) Advance(longest_queue_bytes);
  if (end > next_sample() - interval_) Take(end, longest_queue_bytes);
}

Timeline TimelineRecorder::Draw(std::span<const Lifetime> flows) const {
  // The answers of a ping-pong belong to no flow.
  std::vector<const Lifetime*> flows_by_serial(statistics_.flow_count() + 1);
  for (const Lifetime& flow : flows) flows_by_serial[flow.serial] = &flow;

  Timeline timeline;
  timeline.interval = interval_;
  std::vector<std::vector<double>>& by_flow = timeline.goodput_gbps_by_flow;
  if (flows.size() <= kMostFlowsDrawn) by_flow.resize(flows.size());
  for (const Sample& sample : samples_) {
    const double span_ns = InNanoseconds(sample.end - sample.begin);
    for (std::vector<double>& goodput : by_flow) goodput.push_back(0);
    double all_bytes = 0;
    for (const auto [serial, bytes] : sample.deliveries) {
      const Lifetime* const flow = flows_by_serial[serial];
      if (flow == nullptr) continue;
      all_bytes += bytes;
      if (!by_flow.empty()) by_flow[flow - flows.data()].back() = bytes * 8.0 / span_ns;
    }
    timeline.goodput_gbps.push_back(all_bytes * 8 / span_ns);
    timeline.longest_queue_bytes.push_back(sample.longest_queue_bytes);
    timeline.paused_links.push_back(sample.paused_ns / span_ns);
    timeline.end = sample.end;
  }
  return timeline;
}

}  // namespace fauxnic
