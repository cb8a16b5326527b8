#pragma once

#include <cstdint>
#include <memory>

#include <fauxnic/plugin.h>

namespace fauxnic {

// The policies that a NIC paces by.
struct PacingPolicies {
  std::shared_ptr<const Policy<Scheduler>> scheduler;
  bool holds_rates = false;  // As its schedulers say.
  Time catch_up = 100us;     // How much of a wait a limit that names no burst may make up for.

  // Null for none; the other two are for its use.
  std::shared_ptr<const Policy<CongestionControl>> congestion_control;
  Time base_round_trip{};
  uint32_t most_switches = 0;  // On a path.
};

void AddBuiltInPolicies(Registry& registry);

}  // namespace fauxnic
