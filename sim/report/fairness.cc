#include "sim/report/fairness.h"

#include <algorithm>

namespace fauxnic {
namespace {

double NanosecondsIn(const Sample& sample, const Lifetime& flow = {.start = {}}) {
  return InNanoseconds(std::min(flow.end, sample.end) - std::max(flow.start, sample.begin));
}

}  // namespace

Fairness::Fairness(std::span<const Sample> samples, std::span<const Lifetime> flows)
    : samples_(samples), crowds_(samples.size()) {
  for (const Lifetime& flow : flows) {
    if (flow.serial >= flows_by_serial_.size()) flows_by_serial_.resize(size_t{flow.serial} + 1);
    flows_by_serial_[flow.serial] = &flow;
  }
  if (!samples.empty()) CountCrowds(flows);
}

// A flow is entered only at its two ends, so that a million long ones take no longer than short
// ones.
void Fairness::CountCrowds(std::span<const Lifetime> flows) {
  const Time interval = samples_.front().end;
  const Time end = samples_.back().end;
  std::vector<int> more_throughout(samples_.size() + 1);  // Than in the sample before.
  for (const Lifetime& flow : flows) {
    if (flow.start >= std::min(flow.end, end)) continue;
    const size_t first = flow.start / interval;
    const size_t last = (std::min(flow.end, end) - Time(1)) / interval;
    const auto enter = [&](size_t index, bool changes) {
      ++crowds_[index].flows;
      crowds_[index].flow_ns += NanosecondsIn(samples_[index], flow);
      if (changes) crowds_[index].changed = true;
    };
    enter(first, flow.start > Time::zero() || (first == last && flow.end < end));
    if (first == last) continue;
    enter(last, flow.end < end);
    ++more_throughout[first + 1];
    --more_throughout[last];
  }
  int throughout = 0;
  for (size_t index = 0; index < samples_.size(); ++index) {
    throughout += more_throughout[index];
    crowds_[index].flows += throughout;
    crowds_[index].flow_ns += throughout * NanosecondsIn(samples_[index]);
  }
}

// With each rate b/t weighted by its time t, Jain's index is (sum b)^2 / (sum t * sum b^2/t).
std::optional<double> Fairness::IndexOf(const Sample& sample, const Crowd& crowd) const {
  double sum = 0;
  double squares = 0;
  for (const auto [serial, bytes] : sample.deliveries) {
    if (serial >= flows_by_serial_.size() || flows_by_serial_[serial] == nullptr) continue;
    const double time = NanosecondsIn(sample, *flows_by_serial_[serial]);
    if (time <= 0) continue;
    sum += bytes;
    squares += double{bytes} * bytes / time;
  }
  if (crowd.flows < 2 || sum == 0) return std::nullopt;
  return std::min(1.0, sum * sum / (crowd.flow_ns * squares));
}

std::vector<std::optional<double>> Fairness::OfEachSample() const {
  std::vector<std::optional<double>> indexes;
  indexes.reserve(samples_.size());
  for (size_t i = 0; i < samples_.size(); ++i) indexes.push_back(IndexOf(samples_[i], crowds_[i]));
  return indexes;
}

std::optional<double> Fairness::After(Time warmup) const {
  double weighted = 0;
  double nanoseconds = 0;
  size_t next = std::ranges::lower_bound(samples_, warmup, {}, &Sample::begin) - samples_.begin();
  while (next < samples_.size()) {
    const size_t first = next++;
    Crowd crowd = crowds_[first];
    for (; !crowd.changed && next < samples_.size() && !crowds_[next].changed; ++next) {
      crowd.flow_ns += crowds_[next].flow_ns;
    }
    Sample joined;
    if (next > first + 1) joined = Join(samples_.subspan(first, next - first));
    const Sample& stretch = next > first + 1 ? joined : samples_[first];
    if (const std::optional<double> index = IndexOf(stretch, crowd)) {
      weighted += *index * NanosecondsIn(stretch);
      nanoseconds += NanosecondsIn(stretch);
    }
  }
  return nanoseconds > 0 ? std::optional(weighted / nanoseconds) : std::nullopt;
}

}  // namespace fauxnic
