#include "sim/lab/flow_tally.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace fauxnic {
namespace {

constexpr double kLimitClassesPerDecade = 10;

// By nearest rank.
Figure Percentile(std::vector<double>& samples, size_t percent) {
  if (samples.empty()) return std::nullopt;
  const size_t rank = ((samples.size() * percent) + 99) / 100;
  const auto sample = samples.begin() + static_cast<ptrdiff_t>(rank - 1);
  std::ranges::nth_element(samples, sample);
  return *sample;
}

}  // namespace

void FlowTally::Add(const FlowFigures& flow) {
  ++flows_;
  if (flow.finished) ++finished_;
  if (flow.start_ns) {
    transfers_.push_back({*flow.start_ns, flow.fct_ns.value_or(-1), flow.goodput_gbps});
  }
  if (flow.slowdown) {
    Sized& sized = by_size_[static_cast<int>(std::ceil(std::log2(std::max(flow.bytes, 1.0))))];
    sized.bytes += flow.bytes;
    sized.slowdowns.push_back(*flow.slowdown);
  }
  if (flow.limit_gbps && *flow.limit_gbps > 0 && flow.rate_error) {
    const LimitClass::Flow limited = {*flow.limit_gbps, *flow.rate_error};
    const double place = std::round(kLimitClassesPerDecade * std::log10(limited.limit_gbps));
    by_limit_.try_emplace(static_cast<int>(place), LimitClass{limited, limited})
        .first->second.Add(limited);
  }
  if (flow.mean_delay_ns.front()) {
    messages_ += flow.messages;
    for (size_t cause = 0; cause < delay_ns_.size(); ++cause) {
      delay_ns_[cause] += flow.messages * flow.mean_delay_ns[cause].value_or(0);
    }
  }
}

// Each flow's rate is over its own life, so the rates can't simply be added.
Figure FlowTally::Goodput(double warmup_ns, double end_ns) const {
  double bits = 0;
  double first = std::numeric_limits<double>::infinity();
  double last = 0;
  for (const Transfer& transfer : transfers_) {
    const double from = std::max(transfer.start_ns, warmup_ns);
    const double until = transfer.fct_ns >= 0 ? transfer.start_ns + transfer.fct_ns : end_ns;
    if (until <= from) continue;
    bits += transfer.goodput_gbps * (until - from);
    first = std::min(first, from);
    last = std::max(last, until);
  }
  return last > first ? Figure(bits / (last - first)) : std::nullopt;
}

void FlowTally::Finish(double warmup_ns, double end_ns, Figures& figures) && {
  Headline& headline = figures.headline;
  headline.flows = static_cast<double>(flows_);
  headline.flows_finished = static_cast<double>(finished_);
  headline.goodput_gbps = Goodput(warmup_ns, end_ns);

  std::vector<double> times;
  for (const Transfer& transfer : transfers_) {
    if (transfer.fct_ns >= 0) times.push_back(transfer.fct_ns);
  }
  headline.fct_p50_ns = Percentile(times, 50);
  headline.fct_p99_ns = Percentile(times, 99);

  std::vector<double> slowdowns;
  for (auto& [place, sized] : by_size_) {
    slowdowns.insert(slowdowns.end(), sized.slowdowns.begin(), sized.slowdowns.end());
    figures.by_size[place] = {
        .flows = sized.slowdowns.size(),
        .mean_bytes = sized.bytes / static_cast<double>(sized.slowdowns.size()),
        .slowdown_p50 = Percentile(sized.slowdowns, 50).value_or(0),
        .slowdown_p99 = Percentile(sized.slowdowns, 99).value_or(0)};
  }
  headline.slowdown_p50 = Percentile(slowdowns, 50);
  headline.slowdown_p99 = Percentile(slowdowns, 99);

  figures.by_limit = std::move(by_limit_);
  if (messages_ > 0) {
    std::ranges::transform(delay_ns_, figures.mean_delay_ns.begin(),
                           [&](double total) { return total / messages_; });
  }
}

}  // namespace fauxnic
