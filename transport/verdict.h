#pragma once

#include <cstdint>
#include <string_view>

#include "core/work_status.h"
#include "transport/connection.h"
#include "transport/syndrome.h"

namespace fauxnic {

// What a responder makes of a request packet: one value for each check that can fail.
enum class Verdict : uint8_t {
  kAccepted,
  kNotReady,  // There is no receive, or a page is yet to come.
  kOpcodeOutOfOrder,
  kBadLength,
  kNotEnabled,
  kMisaligned,
  kTooManyReads,
  kNoSuchQueue,
  kBadInvalidation,
  kAccessDenied,
  kReceiveMalformed,
  kReceiveTooShort,
  kReceiveInaccessible,
  kMemoryFault,
};

// What follows from a verdict that ends a connection.
struct Refusal {
  uint8_t syndrome;           // Tells the requester.
  WorkStatus receive_status;  // Tells the responder's program, if the message had taken a receive,
  ResponderAlarm alarm;       // and this does if it had not.
};

constexpr Refusal RefusalFor(Verdict verdict) {
  switch (verdict) {
    case Verdict::kAccessDenied:
      return {syndrome::kRemoteAccessError, WorkStatus::kLocalAccess,
              ResponderAlarm::kAccessViolation};
    case Verdict::kReceiveTooShort:
      return {syndrome::kInvalidRequest, WorkStatus::kLocalLength, ResponderAlarm::kFatal};
    case Verdict::kReceiveMalformed:
      return {syndrome::kRemoteOperationError, WorkStatus::kLocalOperation, ResponderAlarm::kFatal};
    case Verdict::kReceiveInaccessible:
    case Verdict::kMemoryFault:
      return {syndrome::kRemoteOperationError, WorkStatus::kLocalProtection,
              ResponderAlarm::kFatal};
    default:
      return {syndrome::kInvalidRequest, WorkStatus::kRemoteInvalidRequest,
              ResponderAlarm::kInvalidRequest};
  }
}

// Empty where the check itself has told more.
constexpr std::string_view CauseOf(Verdict verdict) {
  switch (verdict) {
    case Verdict::kOpcodeOutOfOrder: return "a packet came that can't follow the one before";
    case Verdict::kBadLength: return "a packet has the wrong length; do the path MTUs differ?";
    case Verdict::kNotEnabled: return "its qp_access_flags don't allow the operation";
    case Verdict::kMisaligned: return "the address of an atomic is no multiple of 8";
    case Verdict::kTooManyReads: return "more reads and atomics came than its max_dest_rd_atomic";
    case Verdict::kNoSuchQueue: return "its XRC domain has no SRQ with the request's number";
    default: return "";
  }
}

// The unreliable services drop a bad request, and fail only for a fault at their own end.
constexpr bool IsLocalFault(Verdict verdict) { return verdict >= Verdict::kReceiveMalformed; }

}  // namespace fauxnic
