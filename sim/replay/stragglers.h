#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "sim/replay/foresight.h"
#include "traces/census.h"

namespace fauxnic::replay {

using JettyAddress = std::pair<uint32_t, uint32_t>;  // The census's host, and a number.

// Where a jetty's request goes, if the trace has that host. It must be of the census's last line.
std::optional<JettyAddress> TargetOf(const trace::PostSend& request, const trace::Object& jetty,
                                     const trace::Census& census);

// A request names only an address, so it may find the jetty there gone, or another in its place.
// This goes through a trace's lines, and adds such stragglers to a Foresight that has the failures.
class StragglerFinder {
 public:
  // It looks only at requests to `addresses`.
  StragglerFinder(const absl::flat_hash_set<JettyAddress>& addresses, const trace::Census& census,
                  Foresight& foresight);

  void See(const trace::Record& record, const trace::Meaning& meaning);

 private:
  // The latest jetty at an address.
  struct Tenant {
    uint64_t made_line = 0;
    uint64_t ready_line = 0;
    bool ready = false;
    uint64_t vacated_line = 0;  // By it, or by the one before.
  };
  struct Message {
    uint32_t sender = 0;
    uint64_t length = 0;
    uint64_t confirmed_line = UINT64_MAX;  // Of its sender's completion.
  };
  using Label = std::pair<JettyAddress, std::optional<uint64_t>>;  // With an immediate.
  struct Request {
    Label label;
    bool had_a_target = false;
    bool found_nobody = false;
  };

  void SeeRequest(const trace::Record& record, const trace::Meaning& meaning);
  void SeeEnd(uint64_t line, uint64_t request_line);
  void SeeMessage(const trace::Completion& line, const trace::Object& jetty);

  const trace::Census& census_;
  Foresight& foresight_;
  absl::flat_hash_map<JettyAddress, Tenant> tenants_;
  absl::flat_hash_map<Label, std::map<uint64_t, Message>> unreceived_;  // By their lines.
  // Likewise, the requests whose completions are to come.
  absl::flat_hash_map<uint64_t, Request> unfinished_;
};

}  // namespace fauxnic::replay
