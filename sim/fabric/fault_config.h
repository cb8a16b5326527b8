#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "core/address.h"
#include "core/assignments.h"
#include "core/decisions.h"
#include "core/units.h"
#include "nic_model/abi/verbs.h"
#include "sim/network/network_config.h"

namespace fauxnic {

struct HostRange {
  bool Has(HostId host) const { return host >= first && host <= last; }

  HostId first = 0;
  HostId last = UINT32_MAX;
};

// What is to go wrong, and when. docs/faults.md describes each kind and key.
struct Fault {
  enum class Kind : uint8_t {
    kDrop,
    kCorrupt,
    kDuplicate,
    kDelay,
    kReorder,
    kLinkDown,
    kPartition,
    kPauseStorm,
    kSlowDma,
    kFatal,
    kQpError,
    kFailSend,
    kFailReceive,
    kFailPoll,
    kFailCall,
    kMemlock,
  };
  enum class Traffic : uint8_t { kAny, kSend, kWrite, kRead, kAtomic, kResponse, kAck, kCnp, kCm };

  bool is_of_packets() const { return kind <= Kind::kReorder; }
  bool is_outage() const { return kind >= Kind::kLinkDown && kind <= Kind::kQpError; }
  bool is_of_calls() const { return kind >= Kind::kFailPoll; }
  // An outage begins at its time, unless it waits for a packet.
  bool is_timed() const {
    return is_outage() && !nth && probability == 1 && opcode == Traffic::kAny;
  }

  Kind kind = Kind::kDrop;
  std::string text;  // As --fault takes it.

  HostRange hosts;
  std::optional<HostRange> to;
  std::optional<uint32_t> qp;
  Traffic opcode = Traffic::kAny;
  Time at{};
  std::optional<Time> duration;
  std::optional<Time> every;
  std::optional<uint64_t> nth;
  std::optional<uint64_t> count;
  double probability = 1;
  bool optional = false;

  Time by = 10us;
  Rate rate = Rate::Gbps(1);
  Doom doom = {.status = WorkStatus::kGeneral};
  abi::Verb verb = abi::Verb::kPollCq;
  int error = 0;
  uint64_t limit = 0;
};

inline constexpr auto kFaultNames = std::to_array<std::string_view>(
    {"drop", "corrupt", "duplicate", "delay", "reorder", "link-down", "partition", "pause-storm",
     "slow-dma", "fatal", "qp-error", "fail-send", "fail-receive", "fail-poll", "fail-call",
     "memlock"});
inline constexpr size_t kMaxFaults = 1024;

// Turns "KIND:KEY=VALUE,..." into what a [[fault]] table gives.
absl::StatusOr<Assignment> ParseFaultOption(const std::string& text, const std::string& origin);
absl::StatusOr<Fault::Kind> ParseFaultKind(const std::string& name, const std::string& origin);

// Takes the [[fault]] tables out of `assignments`, and the keys that reach them, as "fault.0.at"
// does.
absl::StatusOr<std::vector<Assignment>> TakeFaultTables(std::vector<Assignment>& assignments);

// A refusal lists the valid faults. `has_programs` says whether anything makes calls.
absl::StatusOr<Fault> ReadFault(const Assignment& table, const NetworkConfig& network,
                                bool has_programs);

}  // namespace fauxnic
