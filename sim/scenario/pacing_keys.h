#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "core/schema.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

// For no limit, ceiling or group, so that a sweep or --set can take one away.
inline constexpr const char* kNone = "none";

absl::StatusOr<Rate> ParseLimit(std::string_view text);

// The different limits of each host. A scenario's all count against its rate table, whenever their
// flows run, so that none fails half way.
using LimitsByHost = std::vector<std::set<RateLimit>>;

// The keys of a [[flow]] or a [[workload]] that give its flows their limits and their group.
class PacingKeys {
 public:
  void Bind(Schema& schema);

  // Once the keys are set, and the scenario has its groups.
  absl::Status Check(const Schema& schema, const Scenario& scenario);
  // After that, refuses a limit or a group.
  absl::Status Forbid(const Schema& schema, const std::string& why) const;
  // For the scenario's flows from `first` on.
  absl::Status ApplyTo(const Schema& schema, Scenario& scenario, size_t first,
                       LimitsByHost& limits) const;

 private:
  absl::Status ReadLimit();
  Rate Draw(uint64_t seed, size_t flow) const;

  std::string limit_text_ = kNone;
  uint32_t steps_ = 64;
  std::optional<uint64_t> burst_;
  std::string group_name_ = kNone;

  std::optional<Rate> lowest_;
  Rate highest_;
  std::optional<GroupId> group_;
};

}  // namespace fauxnic
