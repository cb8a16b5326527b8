#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/address.h"
#include "core/schema.h"
#include "core/units.h"
#include "nic_model/pacing/group.h"
#include "nic_model/pacing/rate_table.h"
#include "sim/fabric/config.h"
#include "sim/replay/options.h"
#include "transport/work.h"

// What `fauxnic sim` runs, with every workload expanded into flows. docs/scenarios.md has the keys.
namespace fauxnic {

inline constexpr size_t kMaxFlows = size_t{1} << 20;
inline constexpr uint32_t kMaxProcesses = 1024;  // On one host.

enum class Transport : uint8_t { kRc, kJetty };
enum class Pattern : uint8_t { kStream, kPingPong };
enum class Waiting : uint8_t { kPoll, kInterrupt };

using TriggerId = uint32_t;  // An index into Scenario::triggers.

// Starts the flows that wait for it, as other flows end.
struct Trigger {
  enum class Kind : uint8_t {
    kBarrier,    // Starts them all at its `count`th activation.
    kMultishot,  // Starts the next of them, in their order, at each activation.
  };

  Kind kind = Kind::kBarrier;
  uint32_t count = 1;
};

using GroupId = uint32_t;  // An index into Scenario::groups.

// Each host that sends flows of the group has its own copy of it.
struct GroupSpec {
  std::string name;
  std::optional<GroupId> parent = {};
  Share share = {};
};

// Messages between two processes, and the program at each end.
struct FlowSpec {
  // Its limit and its group apply at the ends that send its data.
  bool SendsFrom(bool from_source) const {
    return pattern == Pattern::kPingPong || from_source != (operation == Operation::kRead);
  }

  std::string name;
  HostId source = 0;  // It posts the requests, so a read's data comes towards it.
  HostId destination = 0;
  // Under RC a flow has its own two queue pairs. Otherwise it uses the jetties of its processes.
  Transport transport = Transport::kRc;
  uint16_t source_process = 0;  // Each host numbers its own.
  uint16_t destination_process = 0;
  Operation operation = Operation::kWrite;
  Pattern pattern = Pattern::kStream;

  uint64_t size = 0;                       // Of a message.
  std::optional<uint64_t> count = 1;       // Of messages. Without one it never ends.
  std::optional<uint64_t> last_size = {};  // Of the last message, if that is shorter.
  uint32_t depth = 1;                      // The most messages that are posted and not complete.
  uint32_t batch = 1;                      // Posted in one call, with only the last signalled.
  std::optional<uint32_t> signal_every;    // Whole batches, if not each one.
  uint64_t max_inline = 0;                 // Sends and writes up to this size go inline.
  uint8_t priority = 0;
  std::optional<RateLimit> limit = {};
  std::optional<GroupId> group = {};

  // Each end registers this much, and messages go to random places in it. Never less than `size`.
  uint64_t working_set = 0;
  uint64_t page_size = 4096;
  bool registers = false;  // It pays for its registrations after its start.

  // At each host, flows with one number share a core. Without one, a flow has its own.
  std::optional<uint32_t> thread = {};
  Waiting waiting = Waiting::kPoll;

  Time start{};  // Unless it waits for a trigger.
  std::optional<TriggerId> waits_for = {};
  std::optional<TriggerId> on_sent = {};      // Activated by its last completion.
  std::optional<TriggerId> on_received = {};  // Activated when its last byte is in memory.
};

// A trace among the workloads.
struct TraceSpec {
  std::string path;
  std::string prefix;  // Of its flows' names.
  std::shared_ptr<const replay::Survey> survey;
  replay::Options options;
};

struct Scenario {
  Config config;
  std::optional<Time> duration;  // Without one, it runs until every flow has ended.
  Time warmup{};
  Time sample_interval = 10us;

  // Of every connection.
  Time ack_timeout = 4096ns * (1 << 14);
  uint8_t retries = 7;

  std::vector<FlowSpec> flows;  // In the order of the input.
  std::vector<TraceSpec> traces;
  std::vector<Trigger> triggers;
  std::vector<GroupSpec> groups;

  // For the result: each of the scenario's own keys with its value, defaults included. An entry's
  // are as in "flow.0.size" and "workload.0.kind".
  Schema::Values settings;
  std::vector<std::string> input_files;  // All that it was read from.
};

}  // namespace fauxnic
