#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <absl/status/status.h>

#include "core/schema.h"
#include "nic_model/pacing/policies.h"
#include "sim/fabric/policy_catalogue.h"

namespace fauxnic {

struct Config;

// The keys under [pacing]. Copies share one catalogue, and so the policies' settings.
struct PacingConfig {
  std::string_view scheduler_name() const { return catalogue->schedulers().names[scheduler]; }
  std::string_view control_name() const { return catalogue->controls().names[congestion_control]; }

  std::shared_ptr<PolicyCatalogue> catalogue;
  size_t scheduler = 0;  // These two are places in it.
  size_t congestion_control = 0;
  std::optional<Time> base_round_trip;
  PacingPolicies policies;      // All but `catch_up` follows from the above, and the network.
  uint32_t telemetry_size = 0;  // In each packet.
};

void BindPacing(Schema& schema, PacingConfig& pacing);

// Comes after the network and the NIC are settled.
absl::Status SettlePacing(const Schema& schema, Config& config);

}  // namespace fauxnic
