#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/delay.h"
#include "sim/lab/distribution.h"

// What is kept of a result, whose size doesn't grow with its flows. docs/report.md defines each.
namespace fauxnic {

// Empty where the run has nothing to measure, or its result doesn't say.
using Figure = std::optional<double>;

struct Headline {
  Figure flows;
  Figure flows_finished;
  Figure goodput_gbps;
  Figure fct_p50_ns;
  Figure fct_p99_ns;
  Figure slowdown_p50;
  Figure slowdown_p99;
  Figure latency_p50_ns;
  Figure latency_p99_ns;
  Figure fairness;
  Figure longest_queue_bytes;
  Figure pfc_pause_ns;
  Figure pfc_pauses;
  Figure drops;
  Figure retransmits;
  Figure ecn_marks;
  Figure cnps;
  Figure worst_rate_error;
  Figure lateness_p99_ns;
  Figure largest_burst_bytes;
  Figure cycles_per_decision;
  Figure scheduler_state_bytes;
  Figure context_state_bytes;
  Figure context_cache_misses;
  Figure sim_time_ns;
};

// The finished flows whose sizes round up to one power of two.
struct SizeClass {
  uint64_t flows = 0;
  double mean_bytes = 0;
  double slowdown_p50 = 0;
  double slowdown_p99 = 0;
};

// The flows with about the same limit that missed it most, in each direction.
struct LimitClass {
  struct Flow {
    double limit_gbps = 0;
    double rate_error = 0;
  };

  void Add(const Flow& flow) {
    if (flow.rate_error < slowest.rate_error) slowest = flow;
    if (flow.rate_error > fastest.rate_error) fastest = flow;
  }

  Flow slowest;
  Flow fastest;
};

// As the result has it, with an entry in each series for each interval.
struct StoredTimeline {
  using Series = std::vector<Figure>;
  struct Flow {
    std::string name;
    Series goodput_gbps;
  };

  double interval_ns = 0;
  Series goodput_gbps;
  Series longest_queue_bytes;
  Series paused_links;
  Series fairness;
  std::vector<Flow> flows;
};

struct Figures {
  std::string outcome;
  std::string digest;
  uint64_t seed = 0;
  std::vector<std::string> command;
  // All but the seed, keyed as for --set, and with the release as "version".
  std::map<std::string, std::string> settings;

  Headline headline;
  std::map<int, SizeClass> by_size;
  std::map<int, LimitClass> by_limit;
  std::array<Figure, kDelayNames.size()> mean_delay_ns;
  Distribution latency_ns;
  Distribution gap_ns;
  Distribution train_bytes;
  Distribution lateness_ns;
  StoredTimeline timeline;
};

}  // namespace fauxnic
