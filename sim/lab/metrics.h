#pragma once

#include <array>
#include <cstdint>

#include "sim/lab/figures.h"

namespace fauxnic {

enum class Dimension : uint8_t { kCount, kRatio, kFraction, kGbps, kNanoseconds, kBytes };

// A figure of the headline, as the tables show it.
struct Metric {
  Figure Headline::* figure;
  const char* key;   // Its column in the CSV.
  const char* name;  // In two parts for a narrow heading, or null if only the CSV has it.
  const char* detail;
  Dimension dimension;
};

constexpr auto ListMetrics() {
  using enum Dimension;
  return std::to_array<Metric>({
      {&Headline::flows, "flows", "flows", "", kCount},
      {&Headline::flows_finished, "flows_finished", "flows", "finished", kCount},
      {&Headline::goodput_gbps, "goodput_gbps", "goodput", "", kGbps},
      {&Headline::fct_p50_ns, "fct_p50_ns", nullptr, "", kNanoseconds},
      {&Headline::fct_p99_ns, "fct_p99_ns", "FCT", "p99", kNanoseconds},
      {&Headline::slowdown_p50, "slowdown_p50", "slowdown", "p50", kRatio},
      {&Headline::slowdown_p99, "slowdown_p99", "slowdown", "p99", kRatio},
      {&Headline::latency_p50_ns, "latency_p50_ns", "latency", "p50", kNanoseconds},
      {&Headline::latency_p99_ns, "latency_p99_ns", "latency", "p99", kNanoseconds},
      {&Headline::fairness, "fairness", "fairness", "", kRatio},
      {&Headline::longest_queue_bytes, "longest_queue_bytes", "longest", "queue", kBytes},
      {&Headline::pfc_pause_ns, "pfc_pause_ns", "PFC pause", "time", kNanoseconds},
      {&Headline::pfc_pauses, "pfc_pauses", "PFC", "pauses", kCount},
      {&Headline::drops, "drops", "drops", "", kCount},
      {&Headline::retransmits, "retransmits", nullptr, "", kCount},
      {&Headline::ecn_marks, "ecn_marks", "ECN", "marks", kCount},
      {&Headline::cnps, "cnps", "CNPs", "", kCount},
      {&Headline::worst_rate_error, "worst_rate_error", "worst rate", "error", kFraction},
      {&Headline::lateness_p99_ns, "lateness_p99_ns", "lateness", "p99", kNanoseconds},
      {&Headline::largest_burst_bytes, "largest_burst_bytes", "largest", "burst", kBytes},
      {&Headline::cycles_per_decision, "cycles_per_decision", "cycles per", "decision", kRatio},
      {&Headline::scheduler_state_bytes, "scheduler_state_bytes", "scheduler", "state", kBytes},
      {&Headline::context_state_bytes, "context_state_bytes", "context", "state", kBytes},
      {&Headline::context_cache_misses, "context_cache_misses", "context", "misses", kCount},
      {&Headline::sim_time_ns, "sim_time_ns", nullptr, "", kNanoseconds},
  });
}
inline constexpr auto kMetrics = ListMetrics();

}  // namespace fauxnic
