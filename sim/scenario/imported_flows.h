#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "core/units.h"
#include "sim/scenario/scenario.h"

// The traffic files of other simulators. In each reader, `name` is for messages.
namespace fauxnic {

struct ImportedFlow {
  uint32_t line = 0;
  uint32_t from = 0;  // As the file numbers its nodes.
  uint32_t to = 0;
  uint8_t priority = 0;
  std::optional<uint64_t> bytes = {};  // Without a size it never ends.
  Time start{};
  std::optional<TriggerId> waits_for = {};  // These index the file's own triggers.
  std::optional<TriggerId> on_sent = {};
  std::optional<TriggerId> on_received = {};
};

struct ImportedFlows {
  uint32_t nodes = 0;
  bool numbers_switches = false;  // Its node numbers are those of an HPCC topology.
  std::vector<ImportedFlow> flows;
  std::vector<Trigger> triggers;
  std::vector<std::string> warnings;
};

// A connection matrix, or .cm file.
absl::StatusOr<ImportedFlows> ParseHtsimMatrix(std::string_view text, const std::string& name);

// A count, and then lines of "src dst priority dport bytes start_seconds".
absl::StatusOr<ImportedFlows> ParseHpccFlows(std::string_view text, const std::string& name);

}  // namespace fauxnic
