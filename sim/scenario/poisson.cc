#include <algorithm>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/random.h"
#include "core/status_macros.h"
#include "core/text_file.h"
#include "sim/scenario/host_set.h"
#include "sim/scenario/size_distribution.h"
#include "sim/scenario/workload.h"

namespace fauxnic {
namespace {

constexpr const char* kBuiltInSizes = "heavy-tailed";
constexpr size_t kMaxCdfSize = 16 << 20;

double Fraction(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

// With mean 1, by von Neumann's method: a draw x begins a falling run of odd length with the chance
// exp(-x). It needs no logarithm, whose last bit differs between libraries and processors.
double Exponential(RandomStream& random) {
  for (int whole = 0;; ++whole) {
    const uint64_t first = random.Next();
    bool odd = true;
    for (uint64_t last = first, next = random.Next(); next < last; next = random.Next()) {
      last = next;
      odd = !odd;
    }
    if (odd) return whole + Fraction(first);
  }
}

class Poisson final : public Workload {
 public:
  explicit Poisson(const Entry& entry) : Workload(entry, Sizing::kTransfers) {
    hosts_.Bind(schema());
    schema().Path("sizes", file_, kBuiltInSizes);
    schema().Number("load", load_, 0, 1);
    schema().Duration("arrivals_until", until_, 0s, kLongestScenario);
  }

 private:
  struct Arrival {
    auto operator<=>(const Arrival&) const = default;

    Time time;
    HostId from;
    HostId to;
    uint64_t bytes;
  };

  absl::StatusOr<uint32_t> ReadOwn() override {
    FAUXNIC_RETURN_IF_ERROR(Require("sizes", "a file of sizes, or \"heavy-tailed\""));
    FAUXNIC_RETURN_IF_ERROR(Require("load", "a fraction of the link rate, such as 0.3"));
    if (file_ != kBuiltInSizes) {
      const absl::StatusOr<std::string> text = ReadTextFile(file_, kMaxCdfSize);
      if (!text.ok()) {
        return schema().Refuse("sizes",
                               absl::StrCat(text.status().message(), " (the built-in sizes are \"",
                                            kBuiltInSizes, "\")"));
      }
      FAUXNIC_ASSIGN_OR_RETURN(sizes_, SizeDistribution::Parse(*text, file_));
    }
    FAUXNIC_RETURN_IF_ERROR(hosts_.Parse(schema()));
    return hosts_.needed();
  }

  absl::StatusOr<uint64_t> PlanOwn(const Scenario& scenario) override {
    const Topology& topology = scenario.config.topology;
    FAUXNIC_RETURN_IF_ERROR(hosts_.Settle(schema(), topology.hosts, 2));
    const Time end = std::min(until_.value_or(kNever), scenario.duration.value_or(kNever));
    if (end == kNever) {
      return schema().Refuse("arrivals_until",
                             "is missing; give a time, or the scenario a duration");
    }
    if (end <= model().start) {
      return schema().Refuse("arrivals_until",
                             "must be after the start, which is " + FormatTime(model().start));
    }
    span_ = end - model().start;

    const std::vector<Rate> rates = topology.HostRates();
    const double bit_picoseconds = 8 * sizes_.mean() * std::pico::den;
    double total = 0;
    for (const HostId host : hosts_.members()) {
      frequencies_.push_back(load_ * static_cast<double>(rates[host].bits_per_second()) /
                             bit_picoseconds);
      total += frequencies_.back() * static_cast<double>(span_.count());
    }
    return static_cast<uint64_t>(std::min(total, 0x1p62));
  }

  // Each host has a stream of its own, so a longer run begins with the flows of a shorter one.
  void DrawArrivals(uint64_t seed, size_t index, std::vector<Arrival>& arrivals) const {
    if (frequencies_[index] == 0) return;
    const std::vector<HostId>& hosts = hosts_.members();
    RandomStream random(seed, "poisson." + entry().name, hosts[index]);
    const auto span = static_cast<double>(span_.count());
    const double mean_gap = 1 / frequencies_[index];
    double time = mean_gap * Exponential(random);
    while (time < span) {
      const HostId to = hosts[(index + 1 + random.Below(hosts.size() - 1)) % hosts.size()];
      const uint64_t bytes = sizes_.Quantile(Fraction(random.Next()));
      arrivals.push_back({Time(static_cast<int64_t>(time)), hosts[index], to, bytes});
      time += mean_gap * Exponential(random);
    }
  }

  absl::Status AddFlows(Scenario& scenario) override {
    if (file_ != kBuiltInSizes) scenario.input_files.push_back(file_);
    std::vector<Arrival> arrivals;
    for (size_t i = 0; i < frequencies_.size(); ++i)
      DrawArrivals(scenario.config.seed, i, arrivals);
    std::ranges::sort(arrivals);
    for (const Arrival& arrival : arrivals) {
      AddTransfer(scenario, arrival.from, arrival.to, arrival.bytes).start += arrival.time;
    }
    return absl::OkStatus();
  }

  HostSet hosts_;
  std::string file_;
  double load_ = 0;
  std::optional<Time> until_;

  SizeDistribution sizes_ = SizeDistribution::HeavyTailed();
  Time span_{};
  std::vector<double> frequencies_;  // Of arrivals at each of the hosts, per picosecond.
};

}  // namespace

std::unique_ptr<Workload> MakePoisson(const Entry& entry) {
  return std::make_unique<Poisson>(entry);
}

}  // namespace fauxnic
