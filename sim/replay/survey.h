#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <absl/status/statusor.h>

#include "core/address.h"
#include "sim/replay/foresight.h"
#include "traces/line_source.h"
#include "traces/record.h"

namespace fauxnic::replay {

using ThreadId = std::pair<uint32_t, uint32_t>;  // With its process.

// No thread gets further ahead of the slowest than this many lines, which bounds the memory.
inline constexpr uint64_t kWindow = 1 << 16;

// What a first look at a trace finds. It has checked every line, so a replay meets no bad input.
struct Survey {
  static absl::StatusOr<std::shared_ptr<const Survey>> Of(std::shared_ptr<const trace::File> file);

  std::shared_ptr<const trace::File> file;
  trace::Header header;
  std::optional<std::string> warning;
  Foresight foresight;

  Time first_time{};
  uint64_t lines = 0;
  trace::Handle last_handle = 0;
  uint32_t last_process = 0;
  // For each line after which its thread has none within the window: the next, or 0 if there is
  // none.
  std::map<uint64_t, uint64_t> pauses;
  std::set<uint64_t> first_lines;  // Of the threads.

  // Each of the trace's hosts has the number that it had on fauxnic, or else the lowest free one.
  std::vector<HostId> hosts;
  uint32_t hosts_needed = 1;

  std::set<std::string> flow_names;
  bool has_limits = false;
  bool has_jetties = false;
  // The longest that a request of it can rightly go without getting anywhere, under its own limits.
  Time longest_silence{};
  // The first line that a real device can't be given, as an error.
  absl::Status fit_for_hardware;
};

// As results and --set know a queue pair.
std::string FlowNameOf(const trace::CreateQp& qp, HostId host);

}  // namespace fauxnic::replay
