#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "traces/census.h"

namespace fauxnic::replay {

// The first request of a send queue to fail, since it was made or reset. On a jetty, any.
struct Failure {
  uint64_t request = 0;
  uint32_t status = 0;
  bool delivered = false;  // The peer got it all the same.
  // A line between its post and its completion that took something down at either end, or 0.
  uint64_t teardown_line = 0;
};

// What a replay must know of a trace's later lines while it is at the earlier ones.
struct Foresight {
  struct Extent {
    uint64_t start = 0;
    uint64_t end = 0;
  };

  // Null unless it is that very request which fails.
  const Failure* FailureOf(const trace::Object& qp, uint64_t request) const {
    const auto found = failures.find({qp.origin.line, request});
    return found == failures.end() ? nullptr : &found->second;
  }

  // By the line that makes the queue pair, and the request's number.
  std::map<std::pair<uint64_t, uint64_t>, Failure> failures;
  // By the line of a jetty's request that outlasted its target: the line that destroyed that, if it
  // failed for it, or else the one that made ready the later jetty which it reached.
  std::map<uint64_t, uint64_t> stragglers;
  // All that is asked of the regions of peers that weren't recorded, by host and key.
  std::map<std::pair<uint32_t, uint32_t>, Extent> extents;
  uint64_t longest_message = 0;  // To or from such a peer.
};

}  // namespace fauxnic::replay
