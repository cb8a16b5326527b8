#pragma once

#include <cstdint>
#include <optional>

#include "core/units.h"
#include "core/work_status.h"
#include "transport/work.h"

namespace fauxnic::datagram {

class Stream;

// A request, from when its initiator takes it up until it completes.
struct Transaction : PostedRequest {
  enum class Phase : uint8_t {
    kResting,  // Until a time.
    kSending,  // Its stream has it.
    kLanding,  // Until memory has caught up.
    kOver,
  };

  // One try at sending it whole. A receiver that isn't ready calls for another.
  struct Attempt {
    uint32_t made = 0;  // These two count packets.
    uint32_t unanswered = 0;
    std::optional<uint64_t> message = {};
    bool refused = false;
    std::optional<Time> rnr_delay = {};
    bool awaited = false;  // Some of it is on the wire,
    Time moved_at{};       // and has been since this, with no answer.
  };

  struct Progress {
    Stream* stream = nullptr;
    Phase phase = Phase::kResting;
    uint32_t packets = 0;
    uint8_t rnr_retries = 0;
    bool landed_any = false;
    WorkStatus status = WorkStatus::kSuccess;
    Failure failure = Failure::kAsItsStatus;
  };

  bool failed() const { return progress.status != WorkStatus::kSuccess; }
  // It makes no more packets in this attempt.
  bool halted() const { return attempt.refused || failed(); }
  // The first cause stands.
  void Fail(WorkStatus status, Failure failure = Failure::kAsItsStatus) {
    if (failed()) return;
    progress.status = status;
    progress.failure = failure;
  }

  Progress progress;
  Attempt attempt;
};

}  // namespace fauxnic::datagram
