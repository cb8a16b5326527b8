#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include <absl/status/status.h>

#include "core/address.h"
#include "verbs_shim/channel/protocol.h"

namespace fauxnic {
class QueuePair;
}  // namespace fauxnic

namespace fauxnic::driver {

// What the driver asks of whoever injects faults and checks programs. By itself, it does neither.
class Oversight {
 public:
  virtual ~Oversight() = default;

  virtual channel::Scrutiny scrutiny() const { return {}; }

  virtual absl::Status AddFault(const std::string& /*text*/, bool /*only_check*/) {
    return absl::UnimplementedError("this fabric takes no faults");
  }
  virtual absl::Status ClearFaults(const std::string& /*kind*/) { return absl::OkStatus(); }
  virtual abi::VerbSet WatchedVerbs() const { return 0; }
  // An errno value, or 0.
  virtual int FateOfCall(HostId /*host*/, abi::Verb /*verb*/, uint32_t /*qp*/) { return 0; }
  // The limit that a process would pass by having this much locked, if there is one.
  virtual std::optional<uint64_t> LimitPassedBy(HostId /*host*/, uint64_t /*locked_bytes*/) {
    return std::nullopt;
  }

  virtual void OnReport(HostId /*host*/, pid_t /*pid*/, const channel::Report& /*report*/,
                        const std::string& /*text*/) {}
  // Why its requests get nowhere; empty if nothing seems wrong.
  virtual std::string ObstacleOf(const QueuePair& /*qp*/) const { return ""; }
};

}  // namespace fauxnic::driver
